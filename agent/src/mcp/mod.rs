//! Serves the tools of a [`Computer`](crate::Computer) to an MCP host, or to a program that speaks their JSON.

mod batch;
#[cfg(feature = "http")]
mod http;
mod registry;
mod response;
mod schema;
mod server;
mod tool;
mod tools;

#[cfg(feature = "http")]
pub use http::serve_http;
pub use registry::{call, definitions};
pub use response::ToolResult;
pub use server::{MAX_REQUEST_BYTES, ServerOptions, serve_stdio};
