//! A host's own pixels and input.

use std::sync::mpsc;

use framewire_engine::*;
use framewire_rig::{Relay, TEST_TIMEOUT};
use tokio::runtime::Runtime;

use crate::support::{TestViewer, runtime};

/// Returns the node and its control link, or its watch link if control is not allowed.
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
    let relay = Relay::start(&[]);
    let runtime = runtime();
    let mut rng = fastrand::Rng::with_seed(1);
    let screen = Framebuffer::new(Size::new(1, 1)).unwrap();
    let (_node, link) =
        start(&runtime, Source::framebuffer(&screen), &relay.node_link("a"), NodeOptions::default()).unwrap();
    let mut client = TestViewer::connect(&link);
    for size in [Size::new(333, 201), Size::new(640, 90), Size::new(333, 201)] {
        screen.resize(Size::new(9, 9)).and(screen.resize(size)).unwrap();
        let mut reference = Picture::new(size);
        for round in 1..=60 {
            let area = Rect::new(rng.u32(..700), rng.u32(..220), rng.u32(..300), rng.u32(..99));
            let colour = rng.u32(..1 << 24);
            let [_, red, green, blue] = colour.to_be_bytes();
            let formats = [
                (PixelFormat::Bgrx, &[blue, green, red, 7][..]),
                (PixelFormat::Rgbx, &[red, green, blue, 7]),
                (PixelFormat::Rgb, &[red, green, blue]),
            ];
            let (format, pixel) = formats[round % 3];
            let row = [pixel.repeat(area.width as usize), vec![0xEE; round % 5]].concat();
            screen.paint_bytes(area, &row.repeat(area.height as usize), row.len(), format).unwrap();
            reference.fill(area.intersection(size.rect()), colour);
            if round % 20 == 0 {
                client.until_showing(&reference);
            }
        }
    }
    screen.set_pointer(Some((5, 6)));
    client.until(|viewer, _| viewer.pointer() == Some((5, 6)));
}

#[test]
fn invalid_framebuffer_calls_are_explained() {
    let relay = Relay::start(&[]);
    let screen = Framebuffer::new(Size::new(8, 8)).unwrap();
    let mut options = NodeOptions::default();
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
    let relay = Relay::start(&[]);
    let runtime = runtime();
    let screen = Framebuffer::new(Size::new(64, 64)).unwrap();
    let (sender, inputs) = mpsc::channel();
    let mut options = NodeOptions::default();
    screen.on_input(move |input| _ = sender.send(input));
    options.allow.control = true;
    let (node, link) = start(&runtime, Source::framebuffer(&screen), &relay.node_link("a"), options).unwrap();
    let mut holder = TestViewer::holding(&link);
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
        let got = match inputs.recv_timeout(TEST_TIMEOUT).unwrap() {
            Input::Move { x, y, .. } => format!("{x},{y}"),
            Input::Key { key, code, is_down } => format!("{}{key}:{code}", sign(is_down)),
            Input::Button { button, is_down } => format!("{}{button:?}", sign(is_down)),
            other => format!("{other:?}"),
        };
        assert_eq!(got, expected);
    }
}
