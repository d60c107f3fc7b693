//! Shows the conformance suite what the Windows source sees, where the rest of the engine cannot run: under Wine.
//!
//! Answers each line on stdin with one line on stdout. `monitors` lists the monitors, `pointer` waits for the cursor's
//! next position, and a monitor's name waits for its next picture and saves that as BGRX in the file `picture`.

#[cfg(all(windows, feature = "windows"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use framewire_capture::{Change, Source, windows::Windows};

    let mut observer = Windows.observe()?;
    let Some(Change::Monitors(monitors)) = observer.next()? else { return Err("no monitors are listed".into()) };
    let mut captures = monitors.iter().map(|monitor| Windows.capture(monitor)).collect::<Result<Vec<_>, _>>()?;
    for line in std::io::stdin().lines() {
        let line = line?;
        if let Some(index) = monitors.iter().position(|monitor| monitor.name == line) {
            while !captures[index].wait(None)? {}
            captures[index].grab(&mut Vec::new())?;
            std::fs::write("picture", framewire_sys::as_bytes(captures[index].picture().raw().0))?;
        } else if line == "pointer" {
            observer.follow_pointer(true)?;
            let mut opaque = 0;
            loop {
                match observer.next()? {
                    Some(Change::PointerShape { rgba, .. }) => {
                        opaque = rgba.chunks(4).filter(|pixel| pixel[3] > 0).count()
                    }
                    Some(Change::PointerMoved { x, y, .. }) => {
                        print!("{x} {y} {opaque}");
                        break;
                    }
                    _ => {}
                }
            }
        } else {
            for monitor in &monitors {
                print!("{} {} {} {};", monitor.name, monitor.x, monitor.y, monitor.size);
            }
        }
        println!();
    }
    Ok(())
}

#[cfg(not(all(windows, feature = "windows")))]
fn main() -> Result<(), &'static str> {
    Err("build it for Windows, with the feature `windows`")
}
