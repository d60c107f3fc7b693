//! A person's raw input, and the calls that their page makes.

use framewire_engine::{
    Button, ControlRequest, Input, ViewerEvent,
    builtin::{self, JsonPart},
};
use framewire_rig::Agent;
use serde_json::{Value, json};

use crate::support::TestViewer;

pub(super) struct Person {
    pub(super) client: TestViewer,
    /// It only reads the controls, as the person's eyes do.
    pub(super) eyes: Agent,
    /// All that has come on the channels of teaching.
    pub(super) messages: Vec<u8>,
}

impl Person {
    pub(super) fn new(link: &str, agent_link: &str) -> Self {
        let mut client = TestViewer::ready(link);
        if !client.viewer.offers(builtin::SKILLS) {
            client.until(|viewer, _| viewer.offers(builtin::SKILLS));
        }
        for channel in [builtin::TEACHING, builtin::TEACH, builtin::SKILLS] {
            client.viewer.subscribe(channel);
        }
        Self { client, eyes: Agent::start(agent_link), messages: Vec::new() }
    }

    fn until(&mut self, mut is_wanted: impl FnMut(&ViewerEvent) -> bool) {
        self.client.until(|_, event| {
            if let ViewerEvent::ChannelMessage(message) = event {
                self.messages.extend(&message.data);
            }
            is_wanted(event)
        });
    }

    /// Returns the `result` or the `problem`.
    pub(super) fn attempt(&mut self, channel: &str, call: Value) -> Value {
        let request = JsonPart { id: 1, has_more: false, data: call.to_string().into() };
        self.client.viewer.send_message(channel, builtin::encode(&request)).unwrap();
        let mut answer = Vec::new();
        self.until(|event| match event {
            ViewerEvent::ChannelMessage(message) if message.channel == channel => {
                let part: JsonPart = builtin::decode(message.data.clone()).unwrap();
                answer.extend(part.data);
                !part.has_more
            }
            _ => false,
        });
        serde_json::from_slice(&answer).unwrap()
    }

    #[track_caller]
    pub(super) fn call(&mut self, channel: &str, call: Value) -> Value {
        let answer = self.attempt(channel, call);
        assert!(answer["problem"].is_null(), "{answer}");
        answer["result"].clone()
    }

    pub(super) fn start(&mut self, title: &str) {
        self.client.take().unwrap();
        self.call(builtin::TEACH, json!({ "call": "start", "title": title }));
    }

    pub(super) fn finish(&mut self) -> Value {
        let demonstration = self.call(builtin::TEACH, json!({ "call": "finish" }));
        self.client.viewer.request_control(ControlRequest::GiveBack);
        self.client.await_release();
        demonstration
    }

    /// `parameters` are each a step's index and a name.
    #[track_caller]
    pub(super) fn approve(&mut self, demonstration: &Value, parameters: &[(usize, &str)]) -> Value {
        let changes: Vec<_> =
            parameters.iter().map(|(index, name)| json!([index, { "kind": "parameter", "text": name }])).collect();
        let edits = json!({ "wording": { "title": "", "description": "" }, "changes": changes });
        self.call(builtin::SKILLS, json!({ "call": "approve", "id": demonstration["id"], "edits": edits }))
    }

    #[track_caller]
    pub(super) fn send(&mut self, inputs: &[Input]) {
        let sent = self.client.viewer.apply_input(inputs.into()).unwrap();
        self.until(|event| match event {
            ViewerEvent::Applied { id, problem, .. } if *id == sent => {
                problem.as_ref().is_none_or(|problem| panic!("{problem}"))
            }
            _ => false,
        });
    }

    /// Waits until it is visible, and returns its centre.
    #[track_caller]
    pub(super) fn see(&mut self, element: &str) -> Input {
        let waited = self.eyes.call("wait", json!({ "element": element, "timeout_ms": 30_000 }));
        assert_eq!(waited["met"], true, "no {element} among {}", self.eyes.call("elements", json!({ "all": true })));
        let [x, y, width, height] =
            ["x", "y", "width", "height"].map(|key| waited["element"]["bounds"][key].as_u64().unwrap() as u32);
        Input::Move { monitor: self.client.viewer.monitors()[0].id, x: x + width / 2, y: y + height / 2 }
    }

    #[track_caller]
    pub(super) fn click(&mut self, element: &str) {
        let [press, release] = [true, false].map(|is_down| Input::Button { button: Button::Left, is_down });
        let point = self.see(element);
        self.send(&[point, press, release]);
    }

    pub(super) fn press(&mut self, keys: &[&str]) {
        let key = |is_down| move |key: &&str| Input::Key { key: key.to_string(), code: String::new(), is_down };
        self.send(&keys.iter().map(key(true)).chain(keys.iter().rev().map(key(false))).collect::<Vec<_>>());
    }

    pub(super) fn type_keys(&mut self, text: &str) {
        for character in text.chars() {
            self.press(&[&character.to_string()]);
        }
    }
}
