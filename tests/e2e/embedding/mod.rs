//! The engine and the element, as other programs build them in.

mod examples;
mod framebuffer;
mod manners;
mod web;
