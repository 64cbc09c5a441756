//! Compares two prompts for reading invoices, on 20 cases: `cargo run --example eval --features eval`.
//!
//! It replays SmolLM2's answers. To ask another model, name it and set `GRUMP_CASSETTE_MODE=record`.
#![allow(clippy::print_stdout)]

use grump::eval::{Case, CaseContext, Eval, Scorer};
use grump::providers::{ProviderBuilder, cassette_mode_from_env, replay::Cassette};

const PLAIN: &str = "Read the invoice.";
const CAREFUL: &str = "Read the invoice. Copy its number exactly, without # or any label. \
    The total is what is due in the end, after tax, discounts and deposits. The currency is a code: EUR, USD or GBP.";

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Invoice {
    number: String,
    total: f64,
    currency: String,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let model = ProviderBuilder::new(std::env::args().nth(1).unwrap_or("llama.cpp/smollm2".into()));
    let eval = Eval::new(Case::from_jsonl("examples/invoices.jsonl")?)
        .scorer(Scorer::contains())
        .cassettes(Cassette::new("examples/cassettes/eval", cassette_mode_from_env()?));
    let read = async |system, cx: &CaseContext<'_>| {
        let agent = grump::Agent::builder(cx.model(&model)?).system(system).build()?;
        Ok(agent.run(cx.case.prompt()).typed::<Invoice>().await?)
    };
    let plain = eval.run("plain", async |cx| read(PLAIN, cx).await).await?;
    let careful = eval.run("careful", async |cx| read(CAREFUL, cx).await).await?;
    println!("{}", plain.compare(&careful));
    Ok(careful.require(0.5)?)
}
