//! A host's own pixels and input.

use std::sync::mpsc;

use framewire_engine::*;
use framewire_rig::{PATIENCE, Relay};
use tokio::runtime::Runtime;

use crate::support::{Watcher, runtime};

/// With its control link.
pub(super) fn start(
    runtime: &Runtime,
    source: Source,
    link: &str,
    options: NodeOptions,
) -> Result<(Node, String), Problem> {
    runtime.block_on(async {
        let mut node = Node::start(source, link.parse()?, options).await?;
        loop {
            if let NodeEvent::Links(links) = node.next_event().await? {
                return Ok((node, links.control.unwrap_or(links.watch).to_string()));
            }
        }
    })
}

#[test]
fn what_is_painted_in_any_format_arrives_exactly_also_across_resizes() {
    let (relay, runtime, mut dice) = (Relay::start(&[]), runtime(), fastrand::Rng::with_seed(1));
    let screen = Framebuffer::new(Size::new(1, 1)).unwrap();
    let (_node, link) =
        start(&runtime, Source::framebuffer(&screen), &relay.node_link("a"), NodeOptions::default()).unwrap();
    let mut watcher = Watcher::connect(&link);
    for size in [Size::new(333, 201), Size::new(640, 90), Size::new(333, 201)] {
        screen.resize(Size::new(9, 9)).and(screen.resize(size)).unwrap();
        let mut truth = Picture::new(size);
        for round in 1..=60 {
            let (area, colour) =
                (Rect::new(dice.u32(..700), dice.u32(..220), dice.u32(..300), dice.u32(..99)), dice.u32(..1 << 24));
            let [_, red, green, blue] = colour.to_be_bytes();
            let formats = [
                (PixelFormat::Bgrx, &[blue, green, red, 7][..]),
                (PixelFormat::Rgbx, &[red, green, blue, 7]),
                (PixelFormat::Rgb, &[red, green, blue]),
            ];
            let (format, pixel) = formats[round % 3];
            let row = [pixel.repeat(area.width as usize), vec![0xEE; round % 5]].concat();
            screen.paint_bytes(area, &row.repeat(area.height as usize), row.len(), format).unwrap();
            truth.fill(area.intersection(size.rect()), colour);
            if round % 20 == 0 {
                watcher.until_showing(&truth);
            }
        }
    }
    screen.set_pointer(Some((5, 6)));
    watcher.until(|viewer, _| viewer.pointer() == Some((5, 6)));
}

#[test]
fn mistakes_are_named() {
    let (relay, screen, mut options) =
        (Relay::start(&[]), Framebuffer::new(Size::new(8, 8)).unwrap(), NodeOptions::default());
    options.allow.control = true;
    let shape = PointerShape { width: 2, height: 2, ..Default::default() };
    let problems = [
        (screen.resize(Size::new(0, 8)), "0x8"),
        (screen.paint_bytes(Rect::new(0, 0, 8, 8), &[0; 256], 8, PixelFormat::Bgrx), "8 to a row"),
        (screen.set_pointer_shape(&shape), "no pointer of 2x2"),
        (start(&runtime(), Source::framebuffer(&screen), &relay.node_link("a"), options).map(drop), "takes no input"),
    ];
    for (outcome, words) in problems {
        let problem = outcome.unwrap_err();
        assert!(problem.message().contains(words), "{problem}");
    }
    screen.paint(Picture::new(Size::new(4, 4)).view(), u32::MAX, u32::MAX - 4);
}

#[test]
fn text_comes_as_american_keys_and_what_is_down_is_let_go_when_control_ends() {
    let (relay, runtime, screen) = (Relay::start(&[]), runtime(), Framebuffer::new(Size::new(64, 64)).unwrap());
    let ((sender, inputs), mut options) = (mpsc::channel(), NodeOptions::default());
    screen.on_input(move |input| _ = sender.send(input));
    options.allow.control = true;
    let (node, link) = start(&runtime, Source::framebuffer(&screen), &relay.node_link("a"), options).unwrap();
    let mut holder = Watcher::holding(&link);
    let sent = [
        Input::Move { monitor: 0, x: 3, y: 4 },
        Input::Text { text: "a!é\n".into() },
        Input::Modifiers { held: Modifiers::CONTROL },
        Input::Button { button: Button::Right, is_down: true },
    ];
    assert_eq!(holder.apply(&sent), "");
    node.revoke_control();
    let expected = "3,4 +a:KeyA -a:KeyA +Shift:ShiftLeft +!:Digit1 -!:Digit1 -Shift:ShiftLeft +é: -é: +Enter:Enter -Enter:Enter \
                    +Control:ControlLeft +Right -Right -Control:ControlLeft";
    for expected in expected.split(' ') {
        let sign = |is_down| if is_down { '+' } else { '-' };
        let got = match inputs.recv_timeout(PATIENCE).unwrap() {
            Input::Move { x, y, .. } => format!("{x},{y}"),
            Input::Key { key, code, is_down } => format!("{}{key}:{code}", sign(is_down)),
            Input::Button { button, is_down } => format!("{}{button:?}", sign(is_down)),
            other => format!("{other:?}"),
        };
        assert_eq!(got, expected);
    }
}
