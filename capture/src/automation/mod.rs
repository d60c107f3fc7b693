//! What a desktop offers besides pixels and input: its controls, its windows, and a browser's tabs.

mod aim;
#[cfg(all(target_os = "linux", feature = "accessibility", feature = "x11"))]
pub(crate) mod atspi;
mod bounds;
mod browser;
mod budget;
mod elements;
mod windows;

pub use self::{
    aim::{Aim, aim},
    bounds::Bounds,
    browser::{Browser, BrowserAction, BrowserState, Dialog, Operator, Tab},
    budget::Budget,
    elements::{Accessibility, Element, Field, LEAF_ROLES, Node, Tree},
    windows::{Placement, Window, WindowManager},
};
