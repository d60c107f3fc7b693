//! Serves the tools of a [`Computer`](crate::Computer) to an MCP host.

mod registry;
mod response;
mod schema;
mod server;
mod tools;

pub use server::{ServerOptions, serve_stdio};
