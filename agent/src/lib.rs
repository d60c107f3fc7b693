//! Computer tools for an agent: screenshots, input, controls, windows, a browser's tabs, commands and files on a
//! framewire node.
//!
//! Each tool is a method of [`Computer`]. Its request is a struct with a constructor for the required fields, and public
//! fields for the rest. The tokio runtime needs its I/O and time drivers.
//!
//! ```no_run
#![doc = include_str!("../examples/click.rs")]
//! ```
//!
//! The cargo feature `mcp`, on by default, adds the module `mcp`, which serves the same tools to an MCP host.
//! The feature `http` lets it do so over HTTP. The feature `teach`, on by default, adds the module `teach`, with which a
//! node records demonstrations and keeps skills.

#![warn(missing_docs)]

mod computer;
mod error;
mod frames;
mod geometry;
mod image;
mod keys;
mod limits;
#[cfg(feature = "mcp")]
pub mod mcp;
mod replay;
mod selector;
mod session;
mod skills;
#[cfg(feature = "teach")]
pub mod teach;
mod tools;

pub use computer::{Computer, ComputerOptions};
pub use error::{Applied, Error};
#[doc(no_inline)]
pub use framewire_engine::{
    Button, Bytes, Link, Modifiers, Monitor, Permissions, Problem, Rect, Size, TaskStage,
    builtin::{ComputerState, ComputerStatus, HomeStorage, PastCommand},
    code,
};
pub use geometry::{Area, Bounds, Coordinates, Point, Target, Unit};
pub use replay::{RunSkill, SkillOutcome, Stop};
pub use session::{ExecOutput, HelpOutcome, Screenshot};
pub use skills::{DemonstrationInfo, Listing, SkillInfo, StepInfo};
pub use tools::{
    browser::{Browse, BrowserAction, BrowserOutput, Dialog, Tab},
    display::SetDisplay,
    elements::{Element, ElementFilter, Elements},
    exec::{Exec, PollExec},
    files::{FileContents, ReadFile, WriteFile, WriteOutput},
    help::AskHuman,
    input::{AfterInput, InputOutput},
    keyboard::{HoldKeys, PressKeys, TypeSecret, TypeText},
    pointer::{Click, Drag, HoldButton, MovePointer, Scroll, ScrollDirection},
    screenshot::ScreenshotOptions,
    status::{ControlHolder, Status},
    wait::{Wait, WaitCondition, WaitOutput},
    windows::{Placement, Window, WindowAction},
};
