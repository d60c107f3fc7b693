//! The tools, as methods of `Computer`.
//!
//! To add a tool, write its request, its output and its method in a file here, and export the types in `lib.rs`. To offer
//! it over MCP, add its adapter to the file of the same name in `mcp/tools/`, and a row to `mcp/registry.rs`.

pub(crate) mod browser;
pub(crate) mod display;
pub(crate) mod elements;
pub(crate) mod exec;
pub(crate) mod files;
pub(crate) mod help;
pub(crate) mod input;
pub(crate) mod keyboard;
pub(crate) mod pointer;
mod power;
pub(crate) mod screenshot;
pub(crate) mod skills;
pub(crate) mod status;
pub(crate) mod wait;
pub(crate) mod windows;
