//! Several monitors: listing them, choosing among them, and plugging them in and out.

use std::os::unix::process::CommandExt;

use framewire_engine::{Picture, PresetName, Rect, Size, ViewerEvent, code};
use framewire_rig::{LinkConditions, Shaper, Share, XServer, wait_until};
use framewire_scenes::{Scene, art::photograph, differing_pixels, psnr};
use serde_json::{Value, json};

use crate::support::{Browser, TestViewer, framewire, owned, snapshot};

const AREAS: [Rect; 2] = [Rect::new(0, 100, 1301, 701), Rect::new(1301, 0, 601, 801)];

/// Also returns what all monitors show together.
fn two_monitors() -> (XServer, Picture) {
    let server = XServer::split(None, &AREAS);
    for area in AREAS {
        server.paint(Scene::switch(area.size(), 0).pictures[0].view(), area.x, area.y);
    }
    let whole = server.pixels();
    (server, whole)
}

#[test]
fn the_command_lists_this_desktops_monitors_and_a_links() {
    let (server, _) = two_monitors();
    server.run("xprop", &["-root", "-format", "RESOURCE_MANAGER", "8s", "-set", "RESOURCE_MANAGER", "Xft.dpi:\t144"]);
    let share = Share::start(&server.display, &[]);
    let text = framewire(&["monitors"], |command| command.env("DISPLAY", &server.display)).stdout;
    let lines: Vec<Vec<_>> =
        str::from_utf8(&text).unwrap().lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        lines[1..],
        [&["part-1", "1301x701", "0,100", "150%", "main"][..], &["part-2", "601x801", "1301,0", "150%"]]
    );
    let listed: Value =
        serde_json::from_slice(&framewire(&["monitors", &share.link, "--json"], |command| command).stdout).unwrap();
    let second =
        json!({ "name": "part-2", "x": 1301, "y": 0, "width": 601, "height": 801, "scale": 1.5, "primary": false });
    assert_eq!(listed["monitors"][1], second);
}

#[test]
fn plugging_resizing_and_unplugging_need_no_reconnect() {
    let server = XServer::dummy(None);
    server.plug(0, Size::new(800, 600).rect());
    let share = Share::start(&server.display, &[]);
    let mut all = TestViewer::connect(&format!("{}&monitor=all", share.link));
    let mut second = TestViewer::connect(&format!("{}&monitor=DUMMY1", share.link));
    second.until_interrupted(code::MONITOR_UNKNOWN);
    let mut follow = |areas: &[Rect]| {
        all.until(|viewer, event| {
            assert!(!matches!(event, ViewerEvent::Interrupted(problem) if problem.code() == code::CONNECTION_LOST));
            viewer
                .monitors()
                .iter()
                .map(|each| Rect::new(each.x as u32, each.y as u32, each.width, each.height))
                .eq(areas.iter().copied())
        });
        let mut whole = Picture::new(areas.iter().copied().fold(Rect::default(), Rect::union).size());
        for area in areas {
            whole.paste(photograph(area.size(), 3, 0.0).view(), area.x, area.y);
        }
        server.paint(whole.view(), 0, 0);
        all.until_showing(&whole);
        whole
    };
    let first = Size::new(800, 600).rect();
    follow(&[first]);
    for area in [Rect::new(800, 0, 1024, 768), Rect::new(0, 600, 641, 481)] {
        server.plug(1, area);
        second.until_showing(&owned(follow(&[first, area]).view().crop(area)));
    }
    server.run("xrandr", &["--output", "DUMMY1", "--off"]);
    follow(&[first]);
    second.until_interrupted(code::MONITOR_UNKNOWN);
}

#[test]
fn only_watched_monitors_are_captured_and_a_lower_preset_keeps_the_arrangement() {
    let (server, whole) = two_monitors();
    let share = Share::start(&server.display, &[]);
    let captured = || share.process.thread_names().iter().filter(|name| *name == "fw-monitor").count();
    let mut client = TestViewer::connect(&format!("{}&monitor=part-2", share.link));
    client.until_showing(&owned(whole.view().crop(AREAS[1])));
    assert_eq!(captured(), 1);
    client.viewer.set_monitor(Some("all"));
    client.viewer.set_preset(Some(PresetName::Sharp));
    let quality = |picture: framewire_engine::View<'_>| {
        if picture.size() == whole.size() { psnr(picture, whole.view()) } else { 0.0 }
    };
    client.until(|viewer, _| (17.0..60.0).contains(&quality(viewer.picture())));
    assert_eq!(captured(), 2);
}

#[test]
fn two_films_share_a_narrow_link_evenly() {
    let (server, _) = two_monitors();
    let share = Share::start(&server.display, &[]);
    let film = Scene::film(Size::new(480, 360), Size::new(480, 360), 40);
    let (_shaper, link) = Shaper::before(&share.link, LinkConditions::at(600_000));
    let mut client = TestViewer::connect(&format!("{link}&monitor=all"));
    let mut counts = [0u32; 2];
    let is_playing = std::sync::atomic::AtomicBool::new(true);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let frames = film.pictures[1..].iter().cycle().take(2000);
            for frame in frames.take_while(|_| is_playing.load(std::sync::atomic::Ordering::Relaxed)) {
                for area in AREAS {
                    server.paint(frame.view(), area.x, area.y);
                }
                std::thread::sleep(std::time::Duration::from_millis(40));
            }
        });
        client.until(|viewer, event| {
            if let (ViewerEvent::Picture, [rect, ..]) = (event, viewer.changed()) {
                counts[usize::from(rect.x >= AREAS[1].x)] += 1;
            }
            counts[0] + counts[1] == 200
        });
        is_playing.store(false, std::sync::atomic::Ordering::Relaxed);
    });
    assert!(counts[0].abs_diff(counts[1]) < 60, "{counts:?}");
}

#[test]
fn the_page_lists_the_monitors_shows_one_or_all_and_remembers_which() {
    let (server, whole) = two_monitors();
    let share = Share::start(&server.display, &[]);
    let browser = Browser::start("chromium");
    let tab = browser.open(&share.link);
    let shows = |name: &str, area: Rect| {
        wait_until(name, || tab.await_phase("live")["monitor"]["name"] == name);
        assert_eq!(differing_pixels(tab.exact().view(), whole.view().crop(area)), 0);
    };
    let choose =
        |name: &str| tab.evaluate(&format!("monitor.value = '{name}'; monitor.dispatchEvent(new Event('change'))"));
    shows("part-1", AREAS[0]);
    let labels = json!(["part-1: 1301 × 701 at 0, 100, 100%", "part-2: 601 × 801 at 1301, 0, 100%", "All monitors"]);
    assert_eq!(tab.evaluate("[...monitor.options].map((option) => option.text)"), labels);
    choose("all");
    shows("all", whole.size().rect());
    choose("part-2");
    shows("part-2", AREAS[1]);
    tab.tell("reload");
    shows("part-2", AREAS[1]);

    server.run("xrandr", &["--delmonitor", "part-2"]);
    shows("part-1", AREAS[0]);
    assert!(tab.text("status").contains("no monitor named part-2"));
}

#[test]
fn the_page_shows_all_monitors_in_their_arrangement() {
    let (server, whole) = two_monitors();
    let share = Share::start(&server.display, &[]);
    let browser = Browser::start("chromium");
    let tab = browser.open_sized(&format!("{}&monitor=all&ui=none", share.link), whole.size(), 1.0);
    server.move_pointer(5, 5);
    tab.exact();
    wait_until("each monitor in its place", || {
        let viewer_display = tab.screenshot();
        AREAS.iter().all(|&area| differing_pixels(viewer_display.view().crop(area), whole.view().crop(area)) == 0)
    });
}

#[test]
fn a_virtual_desktop_has_its_monitors_and_command_keeps_others_out_and_comes_back() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("a log");
    let script = r#"xsetroot -solid '#c04020'; echo "$DISPLAY" | tee -a "$0""#;
    let share = Share::start(
        "",
        &[
            "--listen",
            "127.0.0.1:0",
            "--source",
            "virtual",
            "--monitors",
            "2x640x480,801x601",
            "--",
            "sh",
            "-c",
            script,
            log.to_str().unwrap(),
        ],
    );
    let display = share.ready["environment"]["DISPLAY"].as_str().unwrap();
    let mut client = TestViewer::connect(&share.link);
    let await_runs = |runs: usize| {
        wait_until("the command", || {
            std::fs::read_to_string(&log).is_ok_and(|text| text == format!("{display}\n").repeat(runs))
        })
    };
    await_runs(1);
    client.until(|_, event| matches!(event, ViewerEvent::Watching(_)));
    let areas = [Rect::new(0, 0, 640, 480), Rect::new(640, 0, 640, 480), Rect::new(1280, 0, 801, 601)];
    assert_eq!(client.listed(), (1..).map(|number| format!("virtual-{number}")).zip(areas).collect::<Vec<_>>());
    assert!(
        snapshot(&format!("{}&monitor=virtual-3", share.link)).view().rows().flatten().all(|&pixel| pixel == 0xC0_4020)
    );

    let authority = share.ready["environment"]["XAUTHORITY"].as_str().unwrap();
    let opens = |user: u32| {
        std::process::Command::new("xdpyinfo")
            .env("DISPLAY", display)
            .env("XAUTHORITY", authority)
            .uid(user)
            .output()
            .unwrap()
            .status
            .success()
    };
    assert_eq!([0, 65534].map(opens), [true, false]);

    share.process.kill_descendants("Xvfb");
    client.until_interrupted(code::SOURCE_LOST);
    await_runs(2);
    client.until(|viewer, event| *event == ViewerEvent::Picture && viewer.picture().row(0)[0] & 0xFF_FFFF == 0xC0_4020);
}
