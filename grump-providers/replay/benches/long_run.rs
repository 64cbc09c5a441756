//! The size of a long run's cassette, and the time that it takes to replay: `cargo bench -p grump-replay`.
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::time::Instant;

use grump_core::{Agent, ModelInfo, Provider, ScriptedProvider};
use grump_replay::{Cassette, CassetteMode};
use serde_json::json;

/// Each step reads 2 kB.
async fn run(model: impl Provider + 'static, steps: u32) -> Result<(), Box<dyn Error>> {
    let page = async |args: std::collections::HashMap<String, u32>, _| {
        Ok(format!("Some line of the page {}.\n", args["page"]).repeat(75))
    };
    let read = grump_core::tool("read", "Reads a page.", page).read_only();
    Agent::builder(model).tool(read).max_steps(steps + 1).build()?.run("Read on.").await?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    for steps in [20, 200, 1000] {
        let folder = tempfile::tempdir()?;
        let script = (0..steps).fold(ScriptedProvider::new(), |model, page| model.call("read", json!({"page": page})));
        run(Cassette::new(folder.path(), CassetteMode::Record).wrap(script.text("Done.")), steps).await?;
        let sizes = std::fs::read_dir(&folder)?.map(|entry| Ok(entry?.metadata()?.len()));
        let bytes: u64 = sizes.sum::<std::io::Result<u64>>()?;

        let start = Instant::now();
        run(Cassette::new(folder.path(), CassetteMode::Replay).player(ModelInfo::new("any", "model")), steps).await?;
        println!("{steps} steps: {:.2} MB, replayed in {:.3} s", bytes as f64 / 1e6, start.elapsed().as_secs_f64());
    }
    Ok(())
}
