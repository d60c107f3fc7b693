//! One adapter for each tool: from its JSON arguments to a method of `Computer`, and from the output to JSON.
//!
//! The doc comments on the argument and result types, and on their fields, are the descriptions in the schemas. Models
//! read them, so a change to one is a change of behaviour.

pub(super) mod browser;
pub(super) mod common;
pub(super) mod display;
pub(super) mod elements;
pub(super) mod exec;
pub(super) mod files;
pub(super) mod help;
pub(super) mod keyboard;
pub(super) mod pointer;
pub(super) mod power;
pub(super) mod screenshot;
pub(super) mod skills;
pub(super) mod status;
pub(super) mod wait;
pub(super) mod windows;
