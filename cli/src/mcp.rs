//! `framewire mcp`: computer tools for an agent, on stdin and stdout.

use std::path::PathBuf;

use framewire_agent::{
    Computer, ComputerOptions,
    mcp::{ServerOptions, serve_stdio},
};
use framewire_command as command;
use framewire_engine::{LINK_VARIABLE, Link, Problem};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The link, in quotes: the agent's, or a watch link for the tools that only read
    #[arg(env = LINK_VARIABLE, hide_env_values = true)]
    link: String,
    /// Leave out output schemas and structured results, for a host that drops the image beside one
    #[arg(long)]
    unstructured: bool,
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>) -> Result<(), Problem> {
    let link: Link = arguments.link.parse()?;
    let mut stop_signal = std::pin::pin!(command::stop_signal()?);

    let mut computer_options = ComputerOptions::default();
    computer_options.ca_file = ca_file;
    computer_options.waits_for_relay = true;
    let computer = tokio::select! {
        computer = Computer::connect(link, computer_options) => computer?,
        () = &mut stop_signal => return Ok(()),
    };

    let mut server_options = ServerOptions::default();
    server_options.unstructured = arguments.unstructured;
    let result = tokio::select! {
        result = serve_stdio(&computer, server_options) => result,
        () = stop_signal => Ok(()),
    };
    computer.close().await;
    result
}
