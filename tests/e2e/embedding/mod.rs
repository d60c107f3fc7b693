//! The engine and the element, as other programs build them in.

mod backend;
mod channels;
mod cleanup;
mod custom_source;
mod examples;
mod framebuffer;
mod secrets;
mod web;
