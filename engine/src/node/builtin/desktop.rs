//! Answers the calls on a desktop's controls, windows, keyboard layout and browser, one at a time.

use std::sync::Arc;

use framewire_capture::{
    Error,
    automation::{self, Aim, Placement},
};
use framewire_protocol::builtin::{
    self, Bounds, BrowserAction, DesktopAnswer, DesktopCall, DesktopReply, DesktopRequest, Element, ITEMS_PER_MESSAGE,
    MAX_NAME_LENGTH, MAX_URL_LENGTH, MAX_VALUE_LENGTH, Place, Window,
};

use super::browser::state_of;
use crate::{
    ChannelEvent, NodeChannel, Participant, Problem, Role, code,
    node::{
        control::{ControlHandle, Job, SecretEntry, unavailable},
        input_tap::Observed,
        shared::Shared,
    },
    system_error,
};

const MAX_ITEMS: usize = 2000;

pub(super) async fn run(channel: NodeChannel, control: ControlHandle, shared: Arc<Shared>) {
    while let Ok(event) = channel.next_event().await {
        let ChannelEvent::Message { from, data } = event else { continue };
        let Some(DesktopRequest { id, call }) = builtin::decode(data) else { continue };
        let outcome = answer(call, &from, &channel, &control, &shared).await;
        let answers = match outcome {
            Ok(_) if id == 0 => continue,
            Err(problem) if id == 0 => {
                control.refuse(&from, problem);
                continue;
            }
            Ok(answers) => [answers, vec![DesktopAnswer::Done {}]].concat(),
            Err(problem) => vec![DesktopAnswer::Failed { problem }],
        };
        for answer in answers {
            if channel.send_to(&from, builtin::encode(&DesktopReply { id, answer })).await.is_err() {
                break;
            }
        }
    }
}

async fn answer(
    call: DesktopCall,
    from: &Participant,
    channel: &NodeChannel,
    control: &ControlHandle,
    shared: &Arc<Shared>,
) -> Result<Vec<DesktopAnswer>, Problem> {
    if call.channel() != channel.declaration().name {
        return Err(Problem::invalid(
            format!("This call belongs on the channel {}.", call.channel()),
            "Send it there.",
        ));
    }
    let hold = control.hold_of(from);
    if channel.declaration().needs_control && hold.is_none() {
        return Err(Problem::new(code::NOT_IN_CONTROL, "Control has ended.", "Take it again."));
    }
    if let Some(line) = describe(&call, shared).filter(|_| from.role == Role::Agent) {
        shared.journal.actions.push(line, None);
    }
    if let (DesktopCall::TypeSecret { name }, Some(hold), Some(jobs)) = (&call, &hold, &control.jobs) {
        let job =
            Job::TypeSecret { name: name.clone(), value: shared.secrets.get(name)?, entry: SecretEntry::Password };
        channel.audit(from, "secret", name)?;
        return jobs.run(hold.turn, job).await.map(|()| Vec::new());
    }
    let worker = shared.clone();
    let outcome = tokio::task::spawn_blocking(move || {
        if let Some(hold) = hold.filter(|_| call.channel() == builtin::OPERATE) {
            worker.tap.report(hold.turn, Observed::Call(&call));
        }
        carry_out(call, &worker)
    });
    let outcome = outcome.await;
    outcome
        .map_err(|error| system_error("reach the desktop", error))?
        .map_err(|error| unavailable(error, &shared.secrets))
}

/// For a recording, which a watch link can open.
fn describe(call: &DesktopCall, shared: &Shared) -> Option<String> {
    let host_of = |address| {
        let host = shared.source.backend.browser().and_then(|browser| browser.host_of(address));
        host.map_or("a page".into(), |host| format!("{host:.255}"))
    };
    Some(match call {
        DesktopCall::FocusWindow { .. } => "Focused a window".into(),
        DesktopCall::PlaceWindow { .. } => "Moved or resized a window".into(),
        DesktopCall::CloseWindow { .. } => "Closed a window".into(),
        DesktopCall::SetLayout { layout } => format!("Set the keyboard layout to {layout:.40}"),
        DesktopCall::TypeSecret { name } => format!("Typed the secret {name:.64}"),
        DesktopCall::Browse { action, text, .. } => match action {
            BrowserAction::NewTab if text.is_empty() => "Opened a tab".into(),
            BrowserAction::NewTab => format!("Opened {} in a new tab", host_of(text)),
            BrowserAction::Navigate => format!("Opened {}", host_of(text)),
            BrowserAction::SwitchTab => "Switched tabs".into(),
            BrowserAction::CloseTab => "Closed a tab".into(),
            BrowserAction::Back => "Went back".into(),
            BrowserAction::Forward => "Went forward".into(),
            BrowserAction::Reload => "Reloaded the page".into(),
            BrowserAction::AcceptDialog => "Accepted a dialog".into(),
            BrowserAction::DismissDialog => "Dismissed a dialog".into(),
            BrowserAction::Unknown => return None,
        },
        _ => return None,
    })
}

fn carry_out(call: DesktopCall, shared: &Shared) -> Result<Vec<DesktopAnswer>, Error> {
    let source = &shared.source.backend;
    let browser = || {
        source.browser().ok_or_else(|| Error::refused("This source is no browser.", "That takes `--source browser`. On a desktop, start a browser as any other program, and use its elements."))
    };
    match call {
        DesktopCall::Elements {} => return list_elements(shared),
        DesktopCall::Aim { key } => {
            return Ok(match automation::aim(&mut *source.accessibility()?, key)? {
                Aim::At(bounds, (x, y)) => vec![DesktopAnswer::Point { bounds: to_bounds(bounds), x, y }],
                Aim::Covered(text) => {
                    vec![DesktopAnswer::Covered { text: shared.secrets.shorten(&text, MAX_NAME_LENGTH) }]
                }
                Aim::Gone => Vec::new(),
            });
        }
        DesktopCall::Windows {} => return list_windows(shared),
        DesktopCall::Tabs {} => {
            return Ok(vec![DesktopAnswer::Browser { state: state_of(&*browser()?, &shared.secrets) }]);
        }
        DesktopCall::FocusWindow { window } => source.window_manager()?.focus(window)?,
        DesktopCall::PlaceWindow { window, x, y, width, height } => {
            source.window_manager()?.place(window, Placement { x, y, width, height })?;
        }
        DesktopCall::CloseWindow { window } => source.window_manager()?.close(window)?,
        DesktopCall::SetLayout { layout } => source.set_keyboard_layout(layout.trim())?,
        DesktopCall::Browse { action, tab, text } => {
            browser()?.act((tab != 0).then_some(tab), browser_action(action, text)?)?
        }
        DesktopCall::TypeSecret { .. } | DesktopCall::Unknown => return Err(from_later_release()),
    }
    Ok(Vec::new())
}

fn from_later_release() -> Error {
    Error::invalid("This call is from a later release.", "Update the node.")
}

fn browser_action(action: BrowserAction, text: String) -> Result<automation::BrowserAction, Error> {
    use automation::BrowserAction as Action;
    Ok(match action {
        BrowserAction::Navigate => Action::Navigate(text),
        BrowserAction::NewTab => Action::NewTab(text),
        BrowserAction::SwitchTab => Action::SwitchTab,
        BrowserAction::CloseTab => Action::CloseTab,
        BrowserAction::Back => Action::Back,
        BrowserAction::Forward => Action::Forward,
        BrowserAction::Reload => Action::Reload,
        BrowserAction::AcceptDialog => Action::AcceptDialog(text),
        BrowserAction::DismissDialog => Action::DismissDialog,
        BrowserAction::Unknown => return Err(from_later_release()),
    })
}

fn to_bounds(automation::Bounds { x, y, width, height }: automation::Bounds) -> Bounds {
    Bounds { x, y, width, height }
}

pub(super) fn describe_element(element: automation::Element, shared: &Shared) -> Element {
    let automation::Element { key, role, name, value, states, bounds, row } = element;
    Element {
        key,
        role: role.into(),
        name: shared.secrets.shorten(&name, MAX_NAME_LENGTH),
        value: shared.secrets.shorten(&value, MAX_VALUE_LENGTH),
        states: states.join(" "),
        row: shared.secrets.shorten(&row, builtin::MAX_ROW_LENGTH),
        bounds: to_bounds(bounds),
    }
}

pub(super) fn place_of(shared: &Shared, tree: &automation::Tree) -> Place {
    let source = &shared.source.backend;
    let windows = source.window_manager().and_then(|manager| manager.list()).unwrap_or_default();
    let root = || tree.roots.first().map(|root| root.element.bounds).unwrap_or_default();
    let (title, program, bounds) = match windows.into_iter().find(|window| window.is_focused) {
        Some(window) => (window.title, window.program, window.bounds),
        None => (String::new(), String::new(), root()),
    };
    // A browser's own dialog has no address.
    let tab = || Some(source.browser()?.state().tabs.into_iter().find(|tab| tab.is_active)?.url);
    let page = Some(tree.address.clone()).filter(|address| !address.is_empty()).or_else(tab).unwrap_or_default();
    Place {
        title: shared.secrets.shorten(&title, MAX_NAME_LENGTH),
        program: shared.secrets.shorten(&program, MAX_NAME_LENGTH),
        page: shared.secrets.shorten(&page, MAX_URL_LENGTH),
        bounds: to_bounds(bounds),
    }
}

fn list_elements(shared: &Shared) -> Result<Vec<DesktopAnswer>, Error> {
    let tree = shared.source.backend.accessibility()?.tree()?;
    let (is_truncated, place) = (tree.is_truncated, place_of(shared, &tree));
    let elements = tree.into_elements().into_iter().map(|element| describe_element(element, shared)).collect();
    let mut answers = split(elements, is_truncated, |elements| DesktopAnswer::Elements { elements });
    answers.push(DesktopAnswer::Place { place });
    Ok(answers)
}

fn list_windows(shared: &Shared) -> Result<Vec<DesktopAnswer>, Error> {
    let convert = |automation::Window { id, title, program, bounds, is_focused, is_minimized }| Window {
        id,
        title: shared.secrets.shorten(&title, MAX_NAME_LENGTH),
        program: shared.secrets.shorten(&program, MAX_NAME_LENGTH),
        bounds: to_bounds(bounds),
        is_focused,
        is_minimized,
    };
    let windows = shared.source.backend.window_manager()?.list()?.into_iter().map(convert).collect();
    Ok(split(windows, false, |windows| DesktopAnswer::Windows { windows }))
}

fn split<T: Clone>(items: Vec<T>, is_truncated: bool, answer: impl Fn(Vec<T>) -> DesktopAnswer) -> Vec<DesktopAnswer> {
    let parts = items[..items.len().min(MAX_ITEMS)].chunks(ITEMS_PER_MESSAGE).map(|part| answer(part.into()));
    parts.chain((is_truncated || items.len() > MAX_ITEMS).then_some(DesktopAnswer::Truncated {})).collect()
}
