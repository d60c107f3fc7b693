//! A source and an injector of the embedder's own, driven through the agent library's example.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
        mpsc,
    },
};

use framewire_engine::{
    Capture, CustomSource, Injector, Input, Monitor, NodeOptions, Picture, Problem, Rect, Size, Source, SourceHandle,
};
use framewire_rig::{Process, Relay, binary};

use super::framebuffer::start;
use crate::support::{TestViewer, runtime};

const SIZE: Size = Size::new(320, 200);

/// One colour, and a log of the input.
#[derive(Clone)]
struct Plain {
    colour: Arc<AtomicU32>,
    inputs: mpsc::Sender<Input>,
}

impl CustomSource for Plain {
    fn description(&self) -> String {
        "one colour".into()
    }

    fn capture(&self, _: &Monitor) -> Result<Box<dyn Capture>, Problem> {
        Ok(Box::new(self.clone()))
    }

    fn injector(&self) -> Result<Box<dyn Injector>, Problem> {
        Ok(Box::new(self.clone()))
    }
}

impl Capture for Plain {
    fn grab(&mut self, damage: &[Rect], picture: &mut Picture) -> Result<(), Problem> {
        for &area in damage {
            picture.fill(area, self.colour.load(Ordering::SeqCst));
        }
        Ok(())
    }
}

impl Injector for Plain {
    fn inject(&mut self, input: Input) -> Result<(), Problem> {
        self.inputs.send(input).unwrap();
        Ok(())
    }
}

#[test]
fn a_custom_source_shows_its_damage_and_takes_an_agents_input() {
    let relay = Relay::start(&[]);
    let runtime = runtime();
    let (sender, inputs) = mpsc::channel();
    let source = Plain { colour: Arc::new(0x20_4060.into()), inputs: sender };
    let handle = SourceHandle::new();
    handle.set_monitors(vec![Monitor::new("plain", (0, 0), (SIZE.width, SIZE.height))]).unwrap();
    let mut options = NodeOptions::default();
    options.allow.control = true;
    let (_node, link) =
        start(&runtime, Source::custom(source.clone(), &handle), &relay.node_link("desk"), options).unwrap();

    let mut client = TestViewer::connect(&link);
    let mut reference = Picture::new(SIZE);
    reference.fill(SIZE.rect(), 0x20_4060);
    client.until_showing(&reference);
    let area = Rect::new(64, 64, 64, 64);
    source.colour.store(0xFF_8000, Ordering::SeqCst);
    handle.damage(0, area);
    reference.fill(area, 0xFF_8000);
    client.until_showing(&reference);

    let agent_link = relay.token(&["--node", "desk", "--role", "agent"]);
    let mut click = Process::start(Command::new(binary("examples/click")).env("FRAMEWIRE_LINK", agent_link));
    assert_eq!(click.line(), "320x200");
    assert!(click.wait().success());
    let presses = inputs.try_iter().filter_map(|input| match input {
        Input::Move { x, y, .. } => Some(format!("{x},{y}")),
        Input::Button { button, is_down: true } => Some(format!("{button:?}")),
        Input::Key { key, is_down: true, .. } => Some(key),
        _ => None,
    });
    assert_eq!(presses.collect::<Vec<_>>().join(" "), "160,100 Left h e l l o");
}
