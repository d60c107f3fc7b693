//! Steps from the calls on a browser and on windows.

use framewire_engine::builtin::BrowserAction;

use super::Recording;
use crate::{
    skills::{Action, BrowserCommand, Place, Reason, Step, Value},
    teach::survey::Survey,
};

impl Recording {
    pub(super) fn on_browse(&mut self, action: BrowserAction, text: String) {
        self.complete();
        self.adopt(Survey::take(&self.node));
        let command = match action {
            BrowserAction::Navigate | BrowserAction::NewTab => {
                let in_new_tab = action == BrowserAction::NewTab;
                // The page that it was started on is then of no use.
                if !in_new_tab && matches!(self.demonstration.steps[..], [Step { action: Action::Open { .. }, .. }]) {
                    self.demonstration.steps.clear();
                    self.keys.clear();
                }
                let value = Value::Text { text: self.node.redact(text.trim()), is_cut: false };
                return self.push_plain(Action::Open { value, in_new_tab });
            }
            BrowserAction::AcceptDialog if !text.is_empty() => {
                self.scanner.learn(&text);
                let value = Value::Withheld { reason: Reason::UnknownField };
                self.announce(&value);
                return self.push_plain(Action::Answer { value });
            }
            BrowserAction::AcceptDialog => BrowserCommand::AcceptDialog,
            BrowserAction::DismissDialog => BrowserCommand::DismissDialog,
            BrowserAction::SwitchTab => BrowserCommand::SwitchTab,
            BrowserAction::CloseTab => BrowserCommand::CloseTab,
            BrowserAction::Back => BrowserCommand::Back,
            BrowserAction::Forward => BrowserCommand::Forward,
            BrowserAction::Reload => BrowserCommand::Reload,
            BrowserAction::Unknown => return,
        };
        self.push_plain(Action::Browse { command });
    }

    pub(super) fn on_close_window(&mut self, id: u64) {
        self.complete();
        let windows = self.node.source().window_manager().and_then(|manager| manager.list()).unwrap_or_default();
        if let Some(window) = windows.into_iter().find(|window| window.id == id)
            && self.push(Action::CloseWindow, None, None)
        {
            let place = Place { program: window.program, title: self.node.redact(&window.title), page: String::new() };
            self.last_step().into_iter().for_each(|step| step.place = place.clone());
        }
    }
}
