//! Fixtures and helpers that the tests share.

mod browser;
mod clock;
mod command;
mod desktop;
mod picture;
pub(crate) mod storing_page;
mod viewer;
mod window;

pub(crate) use browser::{Browser, Tab};
pub(crate) use clock::WallClock;
pub(crate) use command::{audit_details, framewire, free_port, http, run, snapshot, token_of};
pub(crate) use desktop::{Desktop, FormDesktop, SIZE, play};
pub(crate) use picture::{assert_exact, assert_same, from_png, owned, to_png};
pub(crate) use viewer::{TestViewer, refusal, runtime};
pub(crate) use window::NativeWindow;
