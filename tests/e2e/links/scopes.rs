//! The rights that a link carries.

use std::{fs, time::Duration};

use framewire_engine::{ControlRequest, Input, Task, TaskOutput, TaskStage, ViewerEvent, code};
use framewire_rig::{Host, Relay, Share, XServer, wait_for};
use serde_json::Value;
use tempfile::TempDir;

use super::flags;
use crate::support::{SIZE, TestViewer, http, token_of};

impl TestViewer {
    fn start(&mut self, command: &str, request_id: &str) {
        self.viewer.start_task(Task::run(command, Duration::from_secs(30), request_id)).unwrap();
    }

    /// Waits for the task's output, or its error code.
    #[track_caller]
    fn task_outcome(&mut self) -> Result<Box<TaskOutput>, String> {
        match self.until(|_, event| matches!(event, ViewerEvent::TaskDone { .. })) {
            ViewerEvent::TaskDone { outcome, .. } => outcome.map_err(|problem| problem.code().into()),
            _ => unreachable!(),
        }
    }

    #[track_caller]
    fn asked_task(&mut self) -> u64 {
        match self.until(|_, event| matches!(event, ViewerEvent::Activity(task) if task.stage == TaskStage::Asking)) {
            ViewerEvent::Activity(task) => task.number,
            _ => unreachable!(),
        }
    }
}

#[test]
fn a_watch_link_shows_the_picture_and_the_holder_until_it_is_widened() {
    let server = XServer::start(SIZE);
    for (widening, sees_more) in [(&[][..], false), (&["--watch-scope", "Terminal, exec"], true)] {
        let share = Share::start(&server.display, &[&["--allow", "terminal,exec"], widening].concat());
        let mut holder = TestViewer::holding(share.link_for("control"));
        holder.start("echo secret", "");
        holder.task_outcome().unwrap();

        let mut client = TestViewer::connect(&share.link);
        client.viewer.read_terminal(true);
        client.viewer.request_exact();
        let [mut saw_command, mut saw_picture, mut was_answered, mut saw_terminal] = [false; 4];
        client.until(|viewer, event| {
            saw_command |= matches!(event, ViewerEvent::Activity(_));
            saw_picture |= *event == ViewerEvent::Exact;
            saw_terminal |= matches!(event, ViewerEvent::Terminal(_));
            was_answered |= saw_terminal || matches!(event, ViewerEvent::Refused(_));
            saw_picture && was_answered && viewer.control().holder.is_some()
        });
        assert_eq!([saw_command, saw_terminal], [sees_more; 2]);
    }
}

#[test]
fn a_token_can_be_narrower_than_its_role() {
    let server = XServer::start(SIZE);
    let relay = Relay::start(&[]);
    let _share = Share::start(&server.display, &["--allow", "control,exec", "--relay", &relay.node_link("desk")]);
    let without = |scopes| relay.token(&["--node", "desk", "--role", "controller", "--without", scopes]);
    let motion = [Input::Move { monitor: 0, x: 1, y: 1 }];

    let mut holder = TestViewer::holding(&without("exec"));
    holder.start("true", "");
    assert_eq!((holder.task_outcome(), holder.apply(&motion)), (Err(code::NOT_ALLOWED.into()), String::new()));
    holder.close();

    let mut holder = TestViewer::connect(&without("control,picture"));
    holder.until_interrupted(code::NOT_ALLOWED);
    wait_for("control", || holder.take().ok());
    holder.start("true", "");
    assert_eq!((holder.task_outcome().is_ok(), holder.apply(&motion)), (true, code::NOT_ALLOWED.into()));
    assert!(!relay.run(&["token", "--node", "desk", "--scope", "termnal"]).status.success());
}

#[test]
fn a_replay_link_opens_its_own_runs_recordings_unless_it_has_history() {
    let server = XServer::start(SIZE);
    let folder = TempDir::new().unwrap();
    let record = ["--record", folder.path().to_str().unwrap()];
    let recordings = |share: &Share, link: &str| {
        let url = format!("http://{}/n/desk/recordings", share.address());
        let (status, body) = http(&Host::default(), &url, &["--oauth2-bearer", token_of(link)]);
        let listed = (status == 200).then(|| serde_json::from_str::<Value>(&body).unwrap()["recordings"].take())?;
        Some(listed.as_array().unwrap().iter().map(|each| each["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>())
    };
    let await_one = |share: &Share| wait_for("a recording", || recordings(share, share.link_for("replay"))?.pop());

    let arguments = [&record[..], &["--name", "desk"]].concat();
    let first = Share::start(&server.display, &arguments);
    let earlier = await_one(&first);
    let second = first.restart(&server.display, &arguments);
    let own = await_one(&second);
    assert_eq!(
        [second.link_for("replay"), &second.link].map(|link| recordings(&second, link)),
        [Some(vec![own]), None]
    );
    let url = format!("http://{}/n/desk/recordings/{earlier}/0", second.address());
    assert_eq!(http(&Host::default(), &url, &["--oauth2-bearer", token_of(second.link_for("replay"))]).0, 404);

    let third = second.restart(&server.display, &[&arguments[..], &["--watch-scope", "history"]].concat());
    assert!(recordings(&third, third.link_for("replay")).unwrap().contains(&earlier));
    assert_eq!(recordings(&third, &third.link), None);
}

#[test]
fn a_link_cannot_approve_its_own_request_and_a_repeat_needs_approval_too() {
    let folder = TempDir::new().unwrap();
    let share = Share::start("", &flags(&["--allow", "exec=ask", "--folder", folder.path().to_str().unwrap()]));
    let mut person = TestViewer::ready(share.link_for("control"));
    let mut twin = TestViewer::holding(share.link_for("control"));
    twin.start("touch own", "");
    let number = person.asked_task();
    person.viewer.request_control(ControlRequest::Approve(number));
    person.until(|_, event| matches!(event, ViewerEvent::Refused(problem) if problem.code() == code::NOT_ALLOWED));
    twin.close();
    share.event("control_ended");
    assert!(!folder.path().join("own").exists());

    let mut agent = TestViewer::holding(share.link_for("agent"));
    let verdicts = [ControlRequest::Approve, ControlRequest::Refuse, ControlRequest::Approve];
    let outcomes = verdicts.map(|verdict| {
        agent.start("echo once >>log", "1");
        let number = person.asked_task();
        person.viewer.request_control(verdict(number));
        agent.task_outcome().map(|output| output.is_repeat)
    });
    assert_eq!(outcomes, [Ok(false), Err(code::NOT_APPROVED.into()), Ok(true)]);
    assert_eq!(fs::read_to_string(folder.path().join("log")).unwrap(), "once\n");
}

#[test]
fn each_client_has_request_ids_of_its_own() {
    let share = Share::start("", &flags(&["--allow", "exec"]));
    let repeats = ["agent", "control", "agent"].map(|bearer| {
        let mut holder = TestViewer::holding(share.link_for(bearer));
        holder.start("echo $$", "1");
        let output = holder.task_outcome().unwrap();
        holder.close();
        share.event("control_ended");
        output.is_repeat
    });
    assert_eq!(repeats, [false, false, true]);
}
