//! Input injection on each kind of desktop.

use framewire_engine::{Button, Input, Modifiers, Rect, Size, ViewerEvent, code};
use framewire_rig::{Form, KWin, Mutter, Process, Share, Sway, XServer, binary, wait_until};
use serde_json::{Value, json};

use super::{
    FormDesktop, SIZE, key,
    page::{GREETING, Page},
    text,
};
use crate::support::{Browser, TestViewer, free_port};

/// Types, clicks, drags and pastes in the page, and checks the effect on the desktop's form.
fn fill_in_form(link: &str, form: &Form) {
    let browser = Browser::start("chromium");
    let page = Page::take_over(&browser, link);
    page.click(Form::TEXT);
    form.await_value("active", true);
    page.type_greeting();
    form.await_value("text", GREETING);
    page.key("Control", "ControlLeft", 2, true);
    page.tap("a", "KeyQ", 2);
    // The system has swallowed Control's key-up.
    page.tab.type_keys("@/yz");
    form.await_value("text", "@/yz");

    page.drag(Form::SLIDER[0], Form::SLIDER[1]);
    form.await_value("slider", 100);
    page.mouse("mouseWheel", (Form::LIST.0 + 50, Form::LIST.1 + 50), json!({ "deltaX": 0, "deltaY": 360 }));
    form.until(|state| state["scrolled"].as_u64() > Some(100));
    page.click((Form::PAD.0 + 123, Form::PAD.1 + 45));
    form.await_value("pad", json!(["down 1 123,45", "up 1 123,45"]));

    page.click(Form::TEXT);
    page.paste("\nline 2 € 😀");
    assert_eq!(form.until(|state| state["text"].as_str().unwrap().ends_with('😀'))["text"], "@/yz\nline 2 € 😀");
    form.await_value("down", json!([]));
}

fn on_x11(layout: &str) {
    let areas = [Rect::new(0, 0, 320, 200), Rect::new(320, 100, 1100, 500)];
    let desktop = FormDesktop::on(XServer::split(None, &areas), areas[1]);
    let share = Share::start(&desktop.server.display, &["--allow", "control,paste"]);
    desktop.server.run("setxkbmap", &[layout]);
    fill_in_form(&format!("{}&monitor=all&preset=smooth", share.link_for("control")), &desktop.form);
}

#[test]
fn chromium_fills_in_a_form_on_x11() {
    on_x11("us");
}

#[test]
fn chromium_fills_in_a_form_on_x11_with_a_german_layout() {
    on_x11("de");
}

#[test]
fn chromium_fills_in_a_form_through_tigervnc() {
    let port = free_port();
    let desktop = FormDesktop::on(XServer::tigervnc(SIZE, port, &["-SecurityTypes", "None"]), SIZE.rect());
    let share = Share::start("", &["--vnc", &port.to_string(), "--allow", "control,paste"]);
    fill_in_form(share.link_for("control"), &desktop.form);
}

const WAYLAND_SIZES: [Size; 2] = [Size::new(1280, 720), Size::new(800, 600)];

#[test]
fn chromium_fills_in_a_form_on_wayland() {
    let mutter = Mutter::start(&WAYLAND_SIZES);
    let share = mutter.share_with_input();
    let form = Form::open(mutter.home.command(Form::PYTHON), WAYLAND_SIZES[1].rect().shifted(1280, 0));
    fill_in_form(&format!("{}&monitor=Meta-1", share.link_for("control")), &form);
}

/// KWin sends frames only from its backends that need a DRM device, so this does without a picture.
#[test]
#[ignore = "`scripts/test --full` installs KWin, and runs this"]
fn kwin_lists_its_monitors_and_takes_input_on_the_second() {
    let kwin = KWin::start(WAYLAND_SIZES[1]);
    let share = kwin.share();
    let areas = [0, 800].map(|x| WAYLAND_SIZES[1].rect().shifted(x, 0));
    let form = Form::open(kwin.home.command(Form::PYTHON), areas[1]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    assert_eq!(holder.listed(), [("monitor-1".into(), areas[0]), ("monitor-2".into(), areas[1])]);
    let move_to = |(x, y)| Input::Move { monitor: 1, x, y };
    let [press, release] = [true, false].map(|is_down| Input::Button { button: Button::Left, is_down });

    assert_eq!(holder.apply(&[move_to(Form::TEXT), press.clone(), release.clone()]), "");
    form.await_value("active", true);
    assert_eq!(holder.apply(&[text(GREETING), Input::Paste { text: "\nline 2 € 😀".into() }]), "");
    form.await_value("text", format!("{GREETING}\nline 2 € 😀"));
    assert_eq!(
        holder.apply(&[move_to((Form::LIST.0 + 50, Form::LIST.1 + 50)), Input::Scroll { right: 0, down: 360 }]),
        ""
    );
    form.until(|state| state["scrolled"].as_u64() > Some(100));
    assert_eq!(holder.apply(&[move_to((Form::PAD.0 + 123, Form::PAD.1 + 45)), press, release]), "");
    form.await_value("pad", json!(["down 1 123,45", "up 1 123,45"]));
    form.await_value("down", json!([]));
}

#[test]
fn chromium_fills_in_a_form_on_a_rotated_monitor_of_sway() {
    let sway =
        Sway::start(&[(WAYLAND_SIZES[0], "position 0 0"), (Size::new(600, 800), "position 1280 0 transform 90")]);
    sway.run("input type:keyboard xkb_layout de");
    let share = sway.share(&["--allow", "control,paste"]);
    let form = Form::open(sway.home.command(Form::PYTHON), WAYLAND_SIZES[1].rect().shifted(1280, 0));
    fill_in_form(&format!("{}&monitor=HEADLESS-2", share.link_for("control")), &form);
}

#[test]
fn sway_takes_any_number_of_characters_and_forgets_a_paste_when_control_ends() {
    let sway = Sway::start(&[(WAYLAND_SIZES[1], "")]);
    let share = sway.share(&["--allow", "control,paste"]);
    let form = Form::open(sway.home.command(Form::PYTHON), WAYLAND_SIZES[1].rect());
    let mut holder = TestViewer::holding(share.link_for("control"));
    let click = [true, false].map(|is_down| Input::Button { button: Button::Left, is_down });
    let (x, y) = Form::TEXT;
    assert_eq!(holder.apply(&[&[Input::Move { monitor: 0, x, y }][..], &click].concat()), "");
    let words: String = "Ab1! Éé ßẞ Яя ıİ😀".chars().chain(('一'..).take(80)).collect();
    let caps_lock = [key("CapsLock", true), key("CapsLock", false)];
    assert_eq!(holder.apply(&[&caps_lock[..], &[text(&words), Input::Paste { text: "secret".into() }]].concat()), "");
    form.await_value("text", words + "secret");

    let clipboard = || sway.home.command("wl-paste").arg("--no-newline").output().unwrap().stdout;
    assert_eq!(clipboard(), b"secret");
    holder.close();
    wait_until("an empty clipboard", || clipboard().is_empty());
}

#[test]
fn a_wayland_user_who_withholds_input_is_not_overruled() {
    let mutter = Mutter::start(&WAYLAND_SIZES);
    let arguments = ["share", "--json", "--listen", "127.0.0.1:0", "--allow", "control"];
    let share = Process::start(mutter.home.command(binary("framewire")).args(arguments));
    mutter.answer_remote_dialog(false);
    assert!(share.line().contains("did not allow input"));
}

#[test]
fn text_is_exact_under_caps_lock_another_group_and_a_program_that_lags() {
    let desktop = FormDesktop::start();
    desktop.server.run("setxkbmap", &["us,ru", "-option", "grp:sclk_toggle"]);
    let share = Share::start(&desktop.server.display, &["--allow", "control"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    let tap = |name| [key(name, true), key(name, false)];
    let words = "Ab1! Éé ßẞ Яя ıİ";
    let mut expected = String::new();
    for switch in [
        tap("CapsLock"),
        tap("CapsLock"),
        [true, false].map(|is_down| Input::Key { key: String::new(), code: "ScrollLock".into(), is_down }),
    ] {
        assert_eq!(holder.apply(&[&switch[..], &[text(words)]].concat()), "");
        expected += words;
        desktop.form.await_value("text", &*expected);
    }
    let chord = [Input::Modifiers { held: Modifiers::CONTROL }, key("a", true), Input::ReleaseAll {}];
    let many: String = ('一'..).take(100).collect();
    desktop.form.freeze(true);
    holder.viewer.send_input(&[&chord[..], &[text(&many)]].concat());
    holder.idle_for(std::time::Duration::from_secs(1));
    desktop.form.freeze(false);
    desktop.form.await_value("text", many);
}

#[test]
fn xterm_takes_many_characters_and_a_paste_also_from_a_restarted_x_server() {
    let server = XServer::start(SIZE);
    let folder = tempfile::tempdir().unwrap();
    let share = Share::start(&server.display, &["--allow", "control,paste"]);
    let display = server.display.clone();
    let file = folder.path().join("typed");
    let mut holder = TestViewer::holding(share.link_for("control"));
    assert_eq!(holder.apply(&[text("a")]), "");
    drop(server);
    holder.until_interrupted(code::SOURCE_LOST);
    assert_eq!(holder.apply(&[text("a")]), code::DEVICE_UNAVAILABLE);
    let server = XServer::on_display(&display, &mut std::process::Command::new("Xvfb")).unwrap();
    holder.until(|_, event| matches!(event, ViewerEvent::Watching(_)));

    let _terminal = Process::start(server.command("xterm").env("LC_ALL", "C.UTF-8").args(["-e", "tee"]).arg(&file));
    server.run("xdotool", &["search", "--sync", "--onlyvisible", "--class", "xterm"]);
    let many: String = ('一'..).take(60).collect();
    let inputs = [Input::Move { monitor: 0, x: 50, y: 50 }, text(&many), Input::Paste { text: "€ \r\n".into() }];
    assert_eq!(holder.apply(&inputs), "");
    wait_until("the line", || std::fs::read_to_string(&file).is_ok_and(|typed| typed.ends_with('\n')));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), many + "€ \n");
}

#[test]
fn a_browsers_tab_takes_keys_clicks_and_the_wheel_in_its_own_pixels() {
    let port = free_port();
    let page = "data:text/html,<body style='margin:0;height:3000px' ondblclick='at=[event.pageX,event.pageY]'>\
        <textarea id=field style='width:200px;height:100px'></textarea>";
    let browser = Browser::with_devtools(port);
    let tab = browser.open_sized(page, Size::new(400, 300), 2.0);
    let share = Share::start("", &["--devtools", &port.to_string(), "--allow", "control,paste"]);
    let mut holder = TestViewer::holding(share.link_for("control"));
    holder.until(|_, event| *event == ViewerEvent::Picture);
    let click = |across, down| {
        [
            holder.viewer.move_to(across, down).unwrap(),
            Input::Button { button: Button::Left, is_down: true },
            Input::Button { button: Button::Left, is_down: false },
        ]
    };
    let in_field = click(0.1, 0.1);
    let beside = click(0.75, 0.5);
    let select_all = [Input::Modifiers { held: Modifiers::CONTROL }, key("a", true), Input::ReleaseAll {}];
    let typing = [
        text(GREETING),
        key("Backspace", true),
        key("Enter", true),
        Input::ReleaseAll {},
        Input::Paste { text: "pasted".into() },
    ];
    let inputs = [
        &in_field[..],
        &[text("gone")],
        &select_all,
        &[text("also gone"), Input::Modifiers { held: Modifiers::META }, key("a", true), Input::ReleaseAll {}],
        &typing,
        &beside,
        &beside,
        &[Input::Scroll { right: 0, down: 240 }],
    ]
    .concat();
    assert_eq!(holder.apply(&inputs), "");
    let expected = json!([GREETING.trim_end_matches('語').to_owned() + "\npasted", [300, 150], 240]);
    let mut seen = Value::Null;
    wait_until("the page to scroll", || {
        seen = tab.evaluate("[field.value, window.at, scrollY]");
        seen[2] == 240
    });
    assert_eq!(seen, expected);
}

#[test]
#[ignore = "`scripts/test --full` builds the probe for Windows, and runs this"]
fn send_input_under_wine() {
    let server = XServer::start(SIZE);
    let _manager = server.manage_windows();
    let probe = std::path::PathBuf::from(std::env::var("FRAMEWIRE_PROBE").expect("FRAMEWIRE_PROBE"));
    let form = Process::start(server.command("wine").arg(probe.with_file_name("form.exe")));
    assert_eq!(form.line(), "ready");
    let mut injector = Process::start(server.command("wine").arg(probe.with_file_name("inject.exe")));
    for (steps, expected) in [
        ("move 200 150;button down;move 321 234;button up", "down 200 150;up 321 234"),
        ("scroll 0 240;scroll 120 0", "wheel -240;sideways 120"),
        (&format!("type {GREETING}😀;key F2"), &format!("text {GREETING}😀")),
        ("hold Control;key Home;release;key X;key /;key F2", &format!("text X/{GREETING}😀")),
        ("hold Shift;key End;release;key Delete;key Backspace;key Backspace;paste pasted €;key F2", "text pasted €"),
    ] {
        for step in steps.split(';') {
            injector.write_line(step);
        }
        for line in expected.split(';') {
            assert_eq!(form.line(), line);
        }
    }
}
