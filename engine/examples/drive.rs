//! Drives a node and reads its pixels: takes control, clicks the middle of the screen, and prints the colour there.
//!
//! It needs no cargo feature. It takes a link that may take control, in FRAMEWIRE_LINK or as its argument.

use framewire_engine::{Button, ControlRequest, Input, PresetName, Problem, Viewer, ViewerEvent, ViewerOptions};

/// Takes events until `is_awaited`. Nothing is received while `next_event` is not being called.
async fn until(viewer: &mut Viewer, is_awaited: impl Fn(&Viewer, &ViewerEvent) -> bool) -> Result<(), Problem> {
    loop {
        match viewer.next_event().await? {
            ViewerEvent::Refused(problem)
            | ViewerEvent::Interrupted(problem)
            | ViewerEvent::Applied { problem: Some(problem), .. } => return Err(problem),
            event if is_awaited(viewer, &event) => return Ok(()),
            _ => {}
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let link = std::env::args().nth(1).or_else(|| std::env::var(framewire_engine::LINK_VARIABLE).ok());
    let link = link.ok_or("give a link that may take control")?.parse()?;
    let mut options = ViewerOptions::default();
    options.preset = Some(PresetName::Native);
    let mut viewer = Viewer::connect(link, options).await?;
    until(&mut viewer, |_, event| *event == ViewerEvent::Picture).await?;

    viewer.request_control(ControlRequest::Take);
    until(&mut viewer, |viewer, _| viewer.has_control()).await?;
    let click = [true, false].map(|is_down| Input::Button { button: Button::Left, is_down });
    viewer.apply_input(viewer.move_to(0.5, 0.5).into_iter().chain(click).collect())?;
    until(&mut viewer, |_, event| matches!(event, ViewerEvent::Applied { .. })).await?;

    viewer.request_exact();
    until(&mut viewer, |_, event| *event == ViewerEvent::Exact).await?;
    let picture = viewer.picture();
    let size = picture.size();
    println!("{size} #{:06X}", picture.row(size.height / 2)[size.width as usize / 2] & 0xFF_FFFF);
    viewer.close().await;
    Ok(())
}
