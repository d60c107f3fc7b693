//! `framewire mcp`: computer tools for an agent, on stdin and stdout or over HTTP.

use std::path::PathBuf;

use framewire_agent::{
    Computer, ComputerOptions,
    mcp::{ServerOptions, serve_http, serve_stdio},
};
use framewire_command::{self as command, print, secret};
use framewire_engine::Problem;
use serde_json::json;
use tokio::net::TcpListener;

use crate::link;

const DEFAULT_HTTP_ADDRESS: &str = "127.0.0.1:7421";
const TOKEN_VARIABLE: &str = "FRAMEWIRE_MCP_TOKEN";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The link, in quotes: the agent's, or a watch link for the tools that only read [default: FRAMEWIRE_LINK]
    link: Option<String>,
    /// Serve Streamable HTTP, by default on 127.0.0.1:7421. Its bearer token is FRAMEWIRE_MCP_TOKEN, or is made and printed
    #[arg(long, value_name = "ADDR:PORT", num_args = 0..=1, default_missing_value = DEFAULT_HTTP_ADDRESS)]
    http: Option<String>,
    /// Leave out output schemas and structured results, for a host that drops the image beside one
    #[arg(long)]
    unstructured: bool,
    /// A secret that skills type, in place of the node's. The file holds it on one line. Repeat for more
    #[arg(long, value_name = "NAME=FILE")]
    secret: Vec<String>,
}

struct HttpServer {
    listener: TcpListener,
    token: String,
    is_token_given: bool,
}

impl HttpServer {
    async fn bind(address: &str) -> Result<Self, Problem> {
        let given = std::env::var(TOKEN_VARIABLE).ok().map(|token| token.trim().to_owned());
        if given
            .as_ref()
            .is_some_and(|token| token.len() < secret::MIN_LENGTH || !token.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            let hint = format!(
                "Give at least {} ASCII characters without spaces, or unset it to have one made.",
                secret::MIN_LENGTH
            );
            return Err(Problem::invalid(format!("{TOKEN_VARIABLE} cannot be a bearer token."), hint));
        }
        let listener = crate::listen::bind(address, "--http").await?;
        Ok(Self { listener, is_token_given: given.is_some(), token: given.unwrap_or_else(secret::generate) })
    }

    async fn serve(self, computer: &Computer, options: ServerOptions, json: bool) -> Result<(), Problem> {
        let address = self.listener.local_addr().map_err(|error| command::system_error("listen for MCP", error))?;
        let url = format!("http://{address}/mcp");
        let new_token = Some(&self.token).filter(|_| !self.is_token_given);
        if json {
            print(json!({ "event": "ready", "url": url, "token": new_token }));
        } else {
            let token = new_token.map_or(format!("${TOKEN_VARIABLE}"), Clone::clone);
            print(format_args!("Serving MCP at {url}\nAuthorization: Bearer {token}"));
        }
        serve_http(computer, options, self.listener, self.token).await
    }
}

pub(crate) async fn run(mut arguments: Arguments, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    // In `--http LINK`, the link is read as the flag's value.
    if let Some(link) = arguments.http.take_if(|value| value.contains("#token=")) {
        arguments.link = Some(link);
        arguments.http = Some(DEFAULT_HTTP_ADDRESS.into());
    }
    let link = link::required(arguments.link.as_deref())?;
    let mut stop_signal = std::pin::pin!(command::stop_signal()?);
    let http_server = match &arguments.http {
        Some(address) => Some(HttpServer::bind(address).await?),
        None => None,
    };

    let mut computer_options = ComputerOptions::default();
    computer_options.ca_file = ca_file;
    computer_options.waits_for_relay = true;
    computer_options.secrets = crate::secrets::read(&arguments.secret)?;
    let computer = tokio::select! {
        computer = Computer::connect(link, computer_options) => computer?,
        () = &mut stop_signal => return Ok(()),
    };

    let mut server_options = ServerOptions::default();
    server_options.unstructured = arguments.unstructured;
    let serving = async {
        match http_server {
            Some(server) => server.serve(&computer, server_options, json).await,
            None => serve_stdio(&computer, server_options).await,
        }
    };
    let result = tokio::select! {
        result = serving => result,
        () = stop_signal => Ok(()),
    };
    computer.close().await;
    result
}
