//! Shares a program's own pixels, and takes input: a chart runs above a pad that the holder of control draws on.
//!
//! It needs no cargo feature. `FRAMEWIRE_NODE_LINK` is a link from `framewire-relay token --role node`.

use std::time::Duration;

use framewire_engine::{Button, Framebuffer, Input, Node, NodeEvent, NodeOptions, Picture, Rect, Size, Source};

const SCREEN: Size = Size::new(800, 480);
const CHART: Size = Size::new(800, 160);
const INK: u32 = 0xFF_D040;

fn patch(size: Size, colour: u32) -> Picture {
    let mut patch = Picture::new(size);
    patch.fill(size.rect(), colour);
    patch
}

fn run_chart(screen: &Framebuffer) {
    let mut chart = Picture::new(CHART);
    for time in (0..).step_by(4) {
        chart.fill(CHART.rect(), 0x10_2030);
        for x in 0..CHART.width {
            let angle = (time + u64::from(x)) as f64 / 40.0;
            let height = (80.0 + 45.0 * angle.sin() + 25.0 * (angle * 3.7).sin()) as u32;
            chart.fill(Rect::new(x, CHART.height - height, 1, height), 0x30_90E0);
        }
        screen.paint(chart.view(), 0, 0);
        std::thread::sleep(Duration::from_millis(33));
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let screen = Framebuffer::new(SCREEN)?;
    let pad = screen.clone();
    let chart = screen.clone();
    let mut pen = (0, 0);
    let mut is_drawing = false;
    screen.on_input(move |input| {
        match input {
            Input::Move { x, y, .. } => pen = (x, y),
            Input::Button { button: Button::Left, is_down } => is_drawing = is_down,
            Input::Key { key, is_down: true, .. } if key == "Delete" => {
                pad.paint(patch(SCREEN, 0).view(), 0, CHART.height)
            }
            _ => {}
        }
        if is_drawing {
            pad.paint(patch(Size::new(6, 6), INK).view(), pen.0, pen.1);
        }
    });
    std::thread::spawn(move || run_chart(&chart));

    let mut options = NodeOptions::default();
    options.allow.control = true;
    let link = std::env::var("FRAMEWIRE_NODE_LINK")?.parse()?;
    let mut node = Node::start(Source::framebuffer(&screen), link, options).await?;
    loop {
        match node.next_event().await? {
            NodeEvent::Links(links) => {
                if let Some(link) = &links.control {
                    println!("{link}");
                }
            }
            NodeEvent::ControlTaken(holder) => eprintln!("{:?} is drawing.", holder.name),
            _ => {}
        }
    }
}
