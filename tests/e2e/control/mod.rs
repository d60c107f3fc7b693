//! Taking over: the lock, input into real programs, the page, the window, the terminal and the audit.

mod audit;
mod clipboard;
mod desktops;
mod files;
mod lock;
mod page;
mod pointer_lock;
mod prompts;
mod reservation;
mod resize;
mod settings;
mod shortcuts;
mod terminal;
mod terminal_tabs;
mod toolbar;
mod touch;
mod typing;
mod window;

use framewire_engine::{Input, Size};

use crate::support::FormDesktop;

const SIZE: Size = FormDesktop::SIZE;

fn key(name: &str, is_down: bool) -> Input {
    Input::Key { key: name.into(), code: String::new(), is_down }
}

fn text(text: &str) -> Input {
    Input::Text { text: text.into() }
}
