//! A person's control is held for them through a reload and a lost connection.

use framewire_engine::code;
use framewire_protocol::{ControlRequest, Message, Role};
use framewire_rig::{Relay, Share, load::join};

use super::{FormDesktop, page::Page};
use crate::support::{Browser, TestViewer, runtime};

#[test]
fn an_agent_that_waits_does_not_get_control_when_the_person_reloads() {
    let desktop = FormDesktop::start();
    let browser = Browser::start("chromium");
    let share = Share::start(&desktop.server.display, &["--allow", "control"]);
    let page = Page::take_over(&browser, share.link_for("control"));
    let mut agent = TestViewer::ready(share.link_for("agent"));
    agent.viewer.request_control(ControlRequest::Ask);
    page.tab.await_text("asked-text", "asks for control");

    page.tab.reload();
    page.tab.await_text("holder", "You have control");
    page.tab.type_keys("still mine");
    desktop.form.await_value("text", "still mine");
    let taken = [(); 2].map(|()| share.event("control_taken")["role"].take());
    assert_eq!(taken, ["controller"; 2]);
    page.escape_twice();
    agent.await_answer().unwrap();
}

#[test]
fn control_is_held_for_a_person_who_drops_out_and_for_no_agent() {
    let relay = Relay::start(&[]);
    let share = Share::start("", &["--source", "none", "--allow", "terminal", "--relay", &relay.node_link("desk")]);
    let runtime = runtime();
    let take_and_drop_out = |bearer, role| {
        let mut connection = runtime.block_on(join(share.link_for(bearer), role)).unwrap();
        let sender = connection.sender().clone();
        sender.send(Message::ControlRequest { request: ControlRequest::Take, from: None });
        // The relay holds control only for someone whom it knows to have it.
        let is_held = |message| matches!(message, Message::Control { state } if state.holder.is_some());
        while !is_held(runtime.block_on(connection.receive()).unwrap()) {}
        share.event("control_taken");
        drop(connection);
        runtime.block_on(sender.finished());
    };
    take_and_drop_out("agent", Role::Agent);
    assert_eq!(share.event("control_ended")["reason"], "disconnected");

    take_and_drop_out("control", Role::Controller);
    let mut agent = TestViewer::ready(share.link_for("agent"));
    assert_eq!(agent.take().unwrap_err().code(), code::CONTROL_HELD);
    let person = TestViewer::holding(share.link_for("control"));
    person.close();
    agent.until(|viewer, _| viewer.control().holder.is_none());
    agent.take().unwrap();
}
