//! Real programs on a real X server, through the relay, into real browsers.

use std::sync::atomic::{AtomicBool, Ordering};

use framewire_engine::{Picture, Rect, Size, View, ViewerEvent};
use framewire_rig::{Host, Relay, SceneWindow, Share, XServer, wait_for, wait_until};
use framewire_scenes::{
    Scene,
    art::{Theme, page},
    differing_pixels, psnr,
};

use crate::support::{Browser, Desktop, SIZE, Tab, TestViewer, assert_exact, play};

/// Exercises each of the codec's operations. After each, the canvas must become exact without a request.
fn follow(desktop: &Desktop, tab: &Tab<'_>, transport: &str) {
    assert_eq!(tab.await_phase("live")["transport"], transport);
    assert!(tab.text("status").contains(transport));
    let becomes_exact = |what: &str| {
        wait_until(what, || differing_pixels(tab.canvas().view(), desktop.server.pixels().view()) == 0);
    };
    becomes_exact("the opening picture");
    desktop.type_command("ls -l --color=always /usr/bin | head -n 300");
    becomes_exact("typing and scrolling");
    for x in (50..400).step_by(35) {
        desktop
            .server
            .run("xdotool", &["search", "--class", "xterm", "windowmove", &x.to_string(), &(x / 3).to_string()]);
    }
    becomes_exact("a moved window");
    let film = Scene::film(Size::new(700, 500), Size::new(401, 301), 15);
    let scene_window = SceneWindow::open(&desktop.server, &film);
    play(&scene_window, &film);
    becomes_exact("the end of a film");
    drop(scene_window);
    assert_exact(&desktop.server, || tab.exact());
    let state = tab.await_phase("live");
    assert!(state["transport"] == transport && state["encoder"] != "", "{state}");
}

fn follow_on_loopback(browser: &str) {
    let desktop = Desktop::start();
    let relay = Relay::start(&[]);
    let browser = Browser::start(browser);
    let share =
        Share::start(&desktop.server.display, &["--relay", &relay.token(&["--role", "node", "--node", "desk"])]);
    follow(&desktop, &browser.open(&share.link), "WebTransport");
    desktop.server.run("xdotool", &["search", "--class", "xterm", "windowmove", "--sync", "40", "30"]);
    follow(&desktop, &browser.open(&format!("{}&transport=websocket", share.link)), "WebSocket");
}

/// Off loopback the page is a secure context only over HTTPS.
fn follow_across_a_lan(browser: &str) {
    let [node, viewer] = Host::pair();
    let desktop = Desktop::start();
    let share = Share::on(&node, &desktop.server.display, &["--lan"]);
    let browser = Browser::on(&viewer, browser);
    assert!(share.link.starts_with(&format!("https://{}:7420/", Host::ADDRESSES[0])), "{}", share.link);
    follow(&desktop, &browser.open(&share.link), "WebTransport");

    node.block_udp();
    let tab = browser.open(&share.link.replace("https:", "http:"));
    let state = tab.await_phase("live");
    assert!(state["transport"] == "WebSocket" && state["fallback"].is_string(), "{state}");
    assert_exact(&desktop.server, || tab.exact());
}

#[test]
fn chromium_is_exact_over_both_transports() {
    follow_on_loopback("chromium");
}

#[test]
fn firefox_is_exact_over_both_transports() {
    follow_on_loopback("firefox");
}

#[test]
fn chromium_is_exact_from_another_host_and_falls_back_when_udp_is_blocked() {
    follow_across_a_lan("chromium");
}

#[test]
fn firefox_is_exact_from_another_host_and_falls_back_when_udp_is_blocked() {
    follow_across_a_lan("firefox");
}

/// What the tab shows in the middle of a scene that plays over and over.
fn seen_in_motion(tab: &Tab, scene_window: &SceneWindow, scene: &Scene) -> Picture {
    let has_looked = AtomicBool::new(false);
    tab.await_phase("live");
    std::thread::scope(|scope| {
        // Bounded, so that the thread ends even if the test fails.
        scope.spawn(|| {
            for _ in 0..200 {
                if has_looked.load(Ordering::Relaxed) {
                    break;
                }
                play(scene_window, scene);
            }
        });
        let frames = || tab.evaluate("document.getElementById('view').stats()")["frames"].as_u64().unwrap();
        let first = frames();
        wait_until("the scene to play", || frames() > first + 30);
        let seen = tab.canvas();
        has_looked.store(true, Ordering::Relaxed);
        seen
    })
}

/// The PSNR of `seen` against the scene's frame that is most like it.
fn best_psnr(seen: &Picture, scene: &Scene) -> f64 {
    let seen = seen.view().crop(scene.steps[0][0].to);
    scene.pictures[1..].iter().map(|frame| psnr(frame.view(), seen)).fold(0.0, f64::max)
}

#[test]
fn coloured_text_that_zooms_keeps_its_colours_in_chromium_and_the_engines_viewer() {
    // In 4:2:0, red on blue stays below 27 dB at any bitrate.
    let theme = Theme { paper: 0x20_20C0, inks: [0xFF_2020; 3], ..Theme::LIGHT };
    let zoom = Scene::zoom(SIZE, &page(SIZE, theme, 1), 40);
    let server = XServer::start(SIZE);
    let scene_window = SceneWindow::open(&server, &zoom);
    let share = Share::start(&server.display, &[]);
    let browser = Browser::start("chromium");
    let tab = browser.open(&share.link);
    wait_until("a lossy frame in full colour in Chromium", || {
        (29.0..50.0).contains(&best_psnr(&seen_in_motion(&tab, &scene_window, &zoom), &zoom))
    });
    assert_exact(&server, || tab.exact());
    drop(tab);

    let mut client = TestViewer::connect(&share.link);
    client.until_matches_server(&server);
    let mut steps = zoom.steps.iter().cycle();
    wait_until("a lossy frame in full colour in the engine's viewer", || {
        let step = steps.next().unwrap();
        scene_window.paint(step, false);
        let mut quality = 0.0;
        client.until(|viewer, event| {
            quality = psnr(viewer.picture().crop(step[0].to), zoom.pictures[step[0].picture].view());
            matches!(event, ViewerEvent::Picture)
        });
        (29.0..50.0).contains(&quality)
    });
}

#[test]
fn a_large_film_without_fine_detail_is_sent_at_half_size() {
    let size = Size::new(1101, 601);
    let mut film = Scene::film(Size::new(1280, 720), size, 30);
    for (frame, time) in film.pictures[1..].iter_mut().zip(0..) {
        for (row, y) in frame.rows_mut(size.rect()).zip(0..) {
            for (pixel, x) in row.iter_mut().zip(0..) {
                // The colours are pale, since Chromium does not interpolate chroma, and that error would hide any other.
                let grey = 128.0 + 80.0 * ((x + y - 3 * time) as f32 / 20.0).sin();
                let wave = |at: i32| (grey + 20.0 * (at as f32 / 25.0).sin()) as u8;
                *pixel = u32::from_be_bytes([0, wave(x + 3 * time), wave(x + y - 4 * time), wave(y + 2 * time)]);
            }
        }
    }
    let is_interpolated = |seen: &Picture| {
        let green = |pixel: u32| pixel >> 8 & 0xFF;
        let row = seen.view().crop(film.steps[0][0].to).row(300);
        let is_between = |three: &[u32]| green(three[1]) == (green(three[0]) + green(three[2])) / 2;
        row.windows(3).step_by(2).all(is_between) && best_psnr(seen, &film) > 36.0
    };
    let server = XServer::start(film.size());
    let scene_window = SceneWindow::open(&server, &film);
    let share = Share::start(&server.display, &[]);
    let browser = Browser::start("chromium");
    let tab = browser.open(&share.link);
    wait_until("an interpolated frame in Chromium", || is_interpolated(&seen_in_motion(&tab, &scene_window, &film)));
    assert_exact(&server, || tab.exact());
    drop(tab);

    let mut client = TestViewer::connect(&share.link);
    client.until_matches_server(&server);
    let mut steps = film.steps.iter().cycle();
    wait_until("an interpolated frame in the engine's viewer", || {
        scene_window.paint(steps.next().unwrap(), false);
        let mut seen = Picture::new(film.size());
        client.until(|viewer, event| {
            seen.paste(viewer.picture(), 0, 0);
            matches!(event, ViewerEvent::Picture)
        });
        is_interpolated(&seen)
    });
    client.until_matches_server(&server);
}

/// Black, white and the primaries stand still in a film, where a wrong range or matrix would show.
fn video_keeps_its_colours(browser: &str, encoders: &[&str]) {
    const COLOURS: [u32; 6] = [0x00_0000, 0xFF_FFFF, 0xC0_2020, 0x20_C020, 0x20_20C0, 0x30_3030];
    let mut film = Scene::film(Size::new(1400, 800), Size::new(1281, 721), 8);
    let place = film.steps[0][0].to;
    let swatch = |index: usize| Rect::new(100 + 131 * index as u32, 200, 40, 40);
    for frame in &mut film.pictures[1..] {
        for (index, &colour) in COLOURS.iter().enumerate() {
            frame.fill(swatch(index), colour);
        }
    }
    let worst_error = |seen: &Picture| {
        let errors = COLOURS.iter().enumerate().map(|(index, colour)| {
            // The mean leaves out the encoder's ringing, which is no shift of colour.
            let Rect { x, y, .. } = swatch(index);
            let middle = seen.view().crop(Rect::new(place.x + x + 10, place.y + y + 10, 20, 20));
            let channel = |pixel: u32, shift: u32| pixel >> shift & 0xFF;
            let mean = |shift| (middle.rows().flatten().map(|&pixel| channel(pixel, shift)).sum::<u32>() + 200) / 400;
            [16, 8, 0].into_iter().map(|shift| mean(shift).abs_diff(channel(*colour, shift))).max().unwrap()
        });
        errors.max().unwrap()
    };
    let server = XServer::start(film.size());
    let browser = Browser::start(browser);
    let scene_window = SceneWindow::open(&server, &film);
    for &encoder in encoders {
        let share = Share::start(&server.display, &["--encoder", encoder]);
        let tab = browser.open(&share.link);
        let seen = seen_in_motion(&tab, &scene_window, &film);
        let quality = best_psnr(&seen, &film);
        assert_eq!(tab.await_phase("live")["encoder"], encoder);
        assert!(worst_error(&seen) <= 7 && quality > 30.0, "{encoder}: off by {}, {quality:.1} dB", worst_error(&seen));
        assert_exact(&server, || tab.exact());
    }
}

#[test]
fn chromium_paints_each_encoder_in_its_true_colours() {
    video_keeps_its_colours("chromium", &["x264enc", "openh264enc", "vp9enc", "vp8enc"]);
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn firefox_paints_each_encoder_in_its_true_colours() {
    video_keeps_its_colours("firefox", &["x264enc", "openh264enc", "vp8enc"]);
}

#[test]
fn firefox_gets_no_encoder_whose_colour_space_it_would_guess() {
    let server = XServer::start(SIZE);
    let browser = Browser::start("firefox");
    let share = Share::start(&server.display, &["--encoder", "vp9enc"]);
    assert_eq!(browser.open(&share.link).await_phase("live")["encoder"], "x264enc");
}

#[test]
fn photographs_of_odd_size_and_snapshots_are_true_also_in_a_firefox_that_hides_canvas_pixels() {
    let size = Size::new(401, 299);
    let server = XServer::start(size);
    let scene = Scene::pan(size, 1);
    let _scene_window = SceneWindow::open(&server, &scene);
    let share = Share::start(&server.display, &[]);
    let reads_back = "(() => { const c = new OffscreenCanvas(9, 9).getContext('2d'); c.fillRect(0, 0, 9, 9);
        return c.getImageData(0, 0, 9, 9).data.every((byte, at) => byte === (at % 4 === 3 ? 255 : 0)); })()";
    for name in ["chromium", "firefox", "private-firefox"] {
        let browser = Browser::start(name);
        // At this preset a photograph stays a JPEG.
        let tab = browser.open(&format!("{}&preset=sharp", share.link));
        tab.await_phase("live");
        assert_eq!(tab.evaluate(reads_back), name != "private-firefox");
        wait_until(name, || {
            let words = tab.evaluate("view.snapshot().then((image) => [...new Uint32Array(image.data.buffer)].join())");
            let rgba = words.as_str().unwrap().split(',').map(|word| word.parse::<u32>().unwrap());
            let pixels: Vec<_> = rgba.map(|word| word.swap_bytes() >> 8).collect();
            (30.0..60.0).contains(&psnr(View::new(&pixels, size, 401), scene.pictures[0].view()))
        });
    }
}

#[test]
fn the_bare_page_is_pixel_for_pixel_on_a_hidpi_screen_with_the_pointer_on_top() {
    let size = Size::new(1000, 700);
    let browser = Browser::start("chromium");
    let server = XServer::start(size);
    let _scene_window = SceneWindow::open(&server, &Scene::switch(size, 0));
    let share = Share::start(&server.display, &[]);
    let tab = browser.open_sized(&format!("{}&ui=none", share.link), Size::new(500, 350), 2.0);
    tab.exact();
    for (x, y) in [(300, 200), (801, 555)] {
        server.move_pointer(x, y);
        let around = Rect::new(x as u32 - 24, y as u32 - 24, 48, 48);
        wait_until("the pointer, and nothing else, over the picture", || {
            let seen = tab.screenshot();
            let reference = server.pixels();
            let in_pointer = differing_pixels(seen.view().crop(around), reference.view().crop(around));
            in_pointer > 20 && differing_pixels(seen.view(), reference.view()) == in_pointer
        });
    }
}

#[test]
fn the_page_returns_after_a_reload_a_hidden_spell_and_a_restart() {
    let desktop = Desktop::start();
    let browser = Browser::start("chromium");
    let mut share = Share::start(&desktop.server.display, &["--keep-links"]);
    let tab = browser.open(&share.link);
    assert_eq!(share.event("viewers")["count"], 1);

    let _in_front = browser.open("about:blank");
    assert_eq!(share.event("viewers")["count"], 0);
    desktop.type_command("echo while hidden");
    tab.tell("front");
    assert_exact(&desktop.server, || tab.exact());
    tab.tell("reload");
    assert_exact(&desktop.server, || tab.exact());

    assert!(share.process.interrupt().success());
    tab.await_phase("reconnecting");
    wait_until("the page to say why", || tab.text("status").contains("Sharing has ended"));
    desktop.type_command("echo while stopped");
    let _again = share.restart(&desktop.server.display, &["--keep-links"]);
    assert_exact(&desktop.server, || tab.exact());
}

#[test]
fn the_page_explains_a_link_that_shows_nothing() {
    let relay = Relay::start(&[]);
    let browser = Browser::start("chromium");
    let brief = relay.token(&["--node", "desk", "--expires", "1s"]);
    let good = relay.token(&["--node", "desk"]);
    let forged = good.replace("/n/desk", "/n/other");
    for (link, code) in [(&*forged, "token_invalid"), (good.split('#').next().unwrap(), "link_without_token")] {
        for transport in ["", "&transport=websocket"] {
            let tab = browser.open(&format!("{link}{}", if link.contains('#') { transport } else { "" }));
            let problem = &tab.await_phase("failed")["problem"];
            assert!(problem["code"] == code && tab.text("status") == problem["message"], "{problem}");
        }
    }
    let tab = browser.open(&brief);
    wait_for("the link to expire", || {
        tab.tell("reload");
        let state = wait_for("an answer", || {
            Some(tab.evaluate("document.getElementById('view').state")).filter(|state| !state["problem"].is_null())
        });
        (state["problem"]["code"] == "token_expired").then_some(())
    });
    assert!(tab.text("status").contains("expired"));

    let tab = browser.open(&good);
    let server = XServer::start(SIZE);
    wait_until("the page to say that the node is away", || tab.text("status") == "desk is not connected.");
    let _share = Share::start(&server.display, &["--relay", &relay.token(&["--role", "node", "--node", "desk"])]);
    tab.await_phase("live");
}

#[test]
fn a_websocket_that_shows_no_token_is_closed_with_4001() {
    let relay = Relay::start(&[]);
    let browser = Browser::start("chromium");
    let tab = browser.open(&format!("http://{}/", relay.address));
    let script = "new Promise((done) => { new WebSocket(`ws://${location.host}/connect`).onclose = (close) => done([close.code, close.reason]) })";
    assert_eq!(tab.evaluate(script), serde_json::json!([4001, "token_missing"]));
}
