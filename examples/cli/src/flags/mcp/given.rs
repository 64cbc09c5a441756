//! Each `--mcp`, with the flags that follow it.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use grump::tools::mcp::McpServer;

use crate::flags::remembered::McpVariables;
use crate::status::UsageError;

const SERVER: &str = "mcp";
const TOKEN: &str = "mcp-token-env";
const VARIABLE: &str = "mcp-env";

#[derive(Clone)]
pub struct GivenServers(pub Vec<Given>);

#[derive(Clone)]
pub struct Given {
    /// A command line or a URL.
    pub text: String,
    pub variables: McpVariables,
}

impl Given {
    pub fn server(&self) -> Result<McpServer, UsageError> {
        let mut server = McpServer::parse(&self.text).map_err(|error| UsageError(error.to_string()))?;
        if let Some(name) = &self.variables.token {
            if server.url().is_none() {
                return Err(UsageError(format!("--{TOKEN} is for a URL; a command takes --{VARIABLE}")));
            }
            server = server.bearer_token(value_of(name, TOKEN)?);
        }
        for name in &self.variables.passed {
            if server.url().is_some() {
                return Err(UsageError(format!("--{VARIABLE} is for a command; a URL takes --{TOKEN}")));
            }
            server = server.env(name, value_of(name, VARIABLE)?);
        }
        Ok(server)
    }
}

/// The error does not quote the name, which may be the token itself.
fn value_of(name: &str, flag: &str) -> Result<String, UsageError> {
    let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    value.ok_or_else(|| UsageError(format!("the variable of --{flag} is not set; give its name, not its value")))
}

impl clap::Args for GivenServers {
    fn augment_args(command: Command) -> Command {
        let flag = |name, value, help| Arg::new(name).long(name).value_name(value).help(help).action(ArgAction::Append);
        command.args([
            flag(SERVER, "COMMAND", "Also offer the tools of this MCP server: a command line or a URL. Repeatable"),
            flag(TOKEN, "NAME", "Send this variable as a bearer token to the --mcp URL before it"),
            flag(
                VARIABLE,
                "NAME",
                "Pass this variable to the --mcp command before it, though it looks secret. Repeatable",
            ),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for GivenServers {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let placed = |flag| {
            let values = matches.get_many::<String>(flag).into_iter().flatten().cloned();
            matches.indices_of(flag).into_iter().flatten().zip(values)
        };
        let owner = |flag: &str, place: usize| {
            let misplaced = format!("--{flag} must come after the --{SERVER} that it is for\n");
            let before = placed(SERVER).filter(|(server, _)| *server < place).count();
            before.checked_sub(1).ok_or_else(|| clap::Error::raw(ErrorKind::ArgumentConflict, misplaced))
        };
        let mut servers: Vec<_> =
            placed(SERVER).map(|(_, text)| Given { text, variables: Default::default() }).collect();
        for (place, name) in placed(TOKEN) {
            if servers[owner(TOKEN, place)?].variables.token.replace(name).is_some() {
                let twice = format!("a server takes one --{TOKEN}; put each after its own --{SERVER}\n");
                return Err(clap::Error::raw(ErrorKind::ArgumentConflict, twice));
            }
        }
        for (place, name) in placed(VARIABLE) {
            servers[owner(VARIABLE, place)?].variables.passed.push(name);
        }
        Ok(Self(servers))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
