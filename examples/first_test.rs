//! An agent test that calls no model: `cargo test --example first_test`.
//!
//! Its cassette was recorded from SmolLM2 on llama.cpp, and answers here in Claude's place. With the `claude` command
//! installed, `GRUMP_CASSETTE_MODE=record` records it afresh.
#![cfg(test)]

use grump::testing::{TestSetup, cassette_mode_from_env};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    id: u32,
}

#[tokio::test]
async fn the_agent_looks_up_an_order() -> anyhow::Result<()> {
    let test = TestSetup::new("examples/cassettes/first_test", cassette_mode_from_env()?)?;
    let status = |order: Order, _| async move { Ok(format!("Order {} is in Rotterdam.", order.id)) };
    let tool = grump::tool("order_status", "Says where an order is.", status).read_only();

    let report = test.agent()?.tool(tool).memory_tools(false).build()?.run("Where is order 42?").await?;

    assert!(report.text.contains("Rotterdam"));
    assert_ne!(report.source, grump::Source::Synthetic);
    Ok(())
}
