//! The engine and the element, as other programs build them in.

mod backend;
mod examples;
mod framebuffer;
mod manners;
mod secrets;
mod web;
