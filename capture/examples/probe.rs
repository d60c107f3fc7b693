//! Shows the conformance suite what the Windows source sees, where the rest of the engine cannot run: under Wine.
//!
//! It answers each line on stdin with one on stdout. `monitors` lists them, `pointer` waits for its next place, and a
//! monitor's name waits for its next picture, which it saves in the file `picture` as BGRX.

#[cfg(all(windows, feature = "windows"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use framewire_capture::{Change, Source, windows::Windows};

    let mut observer = Windows.observe()?;
    let Some(Change::Monitors(monitors)) = observer.next()? else { return Err("no monitors are listed".into()) };
    let mut captures = monitors.iter().map(|monitor| Windows.capture(monitor)).collect::<Result<Vec<_>, _>>()?;
    for line in std::io::stdin().lines() {
        let line = line?;
        if let Some(at) = monitors.iter().position(|monitor| monitor.name == line) {
            while !captures[at].wait(None)? {}
            captures[at].grab(&mut Vec::new())?;
            std::fs::write("picture", framewire_sys::as_bytes(captures[at].picture().raw().0))?;
        } else if line == "pointer" {
            observer.follow_pointer(true)?;
            let mut opaque = 0;
            loop {
                match observer.next()? {
                    Some(Change::PointerShape { rgba, .. }) => {
                        opaque = rgba.chunks(4).filter(|pixel| pixel[3] > 0).count()
                    }
                    Some(Change::PointerMoved { x, y, .. }) => break print!("{x} {y} {opaque}"),
                    _ => {}
                }
            }
        } else {
            monitors
                .iter()
                .for_each(|monitor| print!("{} {} {} {};", monitor.name, monitor.x, monitor.y, monitor.size));
        }
        println!();
    }
    Ok(())
}

#[cfg(not(all(windows, feature = "windows")))]
fn main() -> Result<(), &'static str> {
    Err("build it for Windows, with the feature `windows`")
}
