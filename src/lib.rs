#![doc = include_str!("../README.md")]

#[cfg(feature = "tools")]
mod coding;
#[cfg(feature = "daemon")]
pub mod daemon;
#[cfg(feature = "eval")]
pub mod eval;
#[cfg(all(feature = "memory", feature = "tools"))]
pub mod rewind;
#[cfg(feature = "temporal")]
pub mod temporal;
#[cfg(feature = "testing")]
pub mod testing;

#[cfg(feature = "tools")]
pub use coding::Coding;
pub use grump_core::*;
/// Turns a documented async function into a function that gives a tool.
///
/// ```
/// /// Converts a temperature to Fahrenheit.
/// #[grump::tool(read_only)]
/// async fn to_fahrenheit(
///     /// Degrees Celsius.
///     #[schemars(range(min = -273.15))]
///     celsius: f64,
/// ) -> f64 {
///     celsius * 1.8 + 32.0
/// }
///
/// let agent = grump::Agent::builder(grump::ScriptedProvider::new()).tool(to_fahrenheit()).build()?;
/// # Ok::<(), grump::BuildError>(())
/// ```
///
/// - The tool has the function's name, and its doc comment as a description. It needs approval unless it is `read_only`.
/// - Each parameter is an argument, and takes a doc comment and `serde` and `schemars` attributes as a field does.
///   A [`ToolContext`] is passed the call's context.
/// - It returns any `Serialize` value or a [`ToolOutput`], plain or in a `Result`.
///
/// For a tool with state or a preview, use [`tool_fn`].
///
pub use grump_macros::tool;
#[cfg(feature = "memory")]
#[doc(inline)]
pub use grump_memory as memory;
#[doc(inline)]
pub use grump_providers as providers;
pub use grump_providers::provider;
#[cfg(feature = "serve")]
#[doc(inline)]
pub use grump_serve as serve;
#[cfg(feature = "tools")]
#[doc(inline)]
pub use grump_tools as tools;

/// Compiles and runs the snippets in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/agents.md")]
    struct Agents;
    #[doc = include_str!("../docs/clouds.md")]
    struct Clouds;
    #[doc = include_str!("../docs/custom-providers.md")]
    struct CustomProviders;
    #[doc = include_str!("../docs/coding.md")]
    struct Coding;
    #[doc = include_str!("../docs/coding-tools.md")]
    struct CodingTools;
    #[doc = include_str!("../docs/commands.md")]
    struct Commands;
    #[cfg(all(feature = "mcp", feature = "terminal"))]
    #[doc = include_str!("../docs/mcp.md")]
    struct Mcp;
    #[doc = include_str!("../docs/daemon.md")]
    struct Daemon;
    #[doc = include_str!("../docs/data.md")]
    struct Data;
    #[cfg(all(feature = "acp", feature = "mcp-server"))]
    #[doc = include_str!("../docs/editors.md")]
    struct Editors;
    #[cfg(feature = "eval")]
    #[doc = include_str!("../docs/evals.md")]
    struct Evals;
    #[cfg(feature = "eval")]
    #[doc = include_str!("../docs/benchmarks.md")]
    struct Benchmarks;
    #[doc = include_str!("../docs/regressions.md")]
    struct Regressions;
    #[cfg(feature = "web")]
    #[doc = include_str!("../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../docs/from-rig.md")]
    struct FromRig;
    #[doc = include_str!("../docs/memory.md")]
    struct Memory;
    #[doc = include_str!("../docs/messages.md")]
    struct Messages;
    #[doc = include_str!("../docs/providers.md")]
    struct Providers;
    #[doc = include_str!("../docs/rewind.md")]
    struct Rewind;
    #[cfg(feature = "postgres")]
    #[doc = include_str!("../docs/scaling.md")]
    struct Scaling;
    #[doc = include_str!("../docs/sessions.md")]
    struct Sessions;
    #[doc = include_str!("../docs/teams.md")]
    struct Teams;
    #[doc = include_str!("../docs/waiting.md")]
    struct Waiting;
    #[cfg(feature = "web")]
    #[doc = include_str!("../docs/web.md")]
    struct Web;
    #[doc = include_str!("../docs/testing.md")]
    struct Testing;
    #[doc = include_str!("../docs/tools.md")]
    struct Tools;
    #[doc = include_str!("../docs/typed.md")]
    struct Typed;
    #[doc = include_str!("../docs/safety.md")]
    struct Safety;
}
