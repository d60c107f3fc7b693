//! X servers with several monitors.

use std::process::Command;

use framewire_codec::Rect;

use crate::{Host, XServer};

const DUMMY: &str = r#"
Section "ServerFlags"
  Option "AutoAddDevices" "off"
  Option "AutoAddGPU" "off"
EndSection
Section "Device"
  Identifier "card"
  Driver "dummy"
  VideoRam 256000
EndSection
Section "Screen"
  Identifier "screen"
  Device "card"
  DefaultDepth 24
EndSection
"#;

impl XServer {
    fn on(display: Option<&str>, program: &str, arguments: &[&str]) -> Self {
        match display {
            Some(display) => Self::on_display(display, Command::new(program).args(arguments)).expect(program),
            None => Self::with(&Host::default(), program, arguments),
        }
    }

    /// Xvfb, with monitors called `part-1` and so on.
    pub fn split(display: Option<&str>, areas: &[Rect]) -> Self {
        let size = areas.iter().copied().fold(Rect::new(0, 0, 1, 1), Rect::union).size();
        let server = Self::on(display, "Xvfb", &["-screen", "0", &format!("{size}x24")]);
        for (Rect { x, y, width, height }, number) in areas.iter().zip(1..) {
            let (star, output) = if number == 1 { ("*", "screen") } else { ("", "none") };
            server.run(
                "xrandr",
                &["--setmonitor", &format!("{star}part-{number}"), &format!("{width}/1x{height}/1+{x}+{y}"), output],
            );
        }
        server
    }

    /// Xorg with the dummy driver, whose outputs can be switched on and off.
    pub fn dummy(display: Option<&str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [config, log] = ["xorg.conf", "log"].map(|name| folder.path().join(name).display().to_string());
        std::fs::write(&config, DUMMY).unwrap();
        Self::on(
            display,
            "/usr/lib/xorg/Xorg",
            &["-config", &config, "-logfile", &log, "-novtswitch", "-sharevts", "-nolisten", "tcp"],
        )
    }

    /// Switches on one of the dummy driver's outputs, or changes its area. Output 0 is the primary.
    pub fn plug(&self, output: u32, Rect { x, y, width, height }: Rect) {
        let mode = format!("{width}x{height}-{output}");
        let name = format!("DUMMY{output}");
        let timings = [width, width + 8, width + 16, width + 24, height, height + 1, height + 2, height + 3]
            .map(|at| at.to_string());
        self.run("xrandr", &[&["--newmode", &mode, "60"][..], &timings.each_ref().map(|text| &**text)].concat());
        self.run("xrandr", &["--addmode", &name, &mode]);
        let position = format!("{x}x{y}");
        let mut arguments = vec!["--output", &name, "--mode", &mode, "--pos", &position];
        if output == 0 {
            arguments.push("--primary");
        }
        self.run("xrandr", &arguments);
    }
}
