//! Sharing some monitors, or one window.

use framewire_engine::{Button, Input, Modifiers, Rect, Size, code};
use framewire_rig::{Form, Process, Share, XServer, wait_until};
use framewire_scenes::differing_pixels;
use serde_json::json;

use crate::support::{Browser, TestViewer, assert_same, framewire, owned};

const MENU: &str = "
import gi
gi.require_version('Gtk', '3.0')
from gi.repository import Gdk, Gtk
menu = Gtk.Menu()
menu.add(Gtk.MenuItem(label='Log out'))
menu.show_all()
menu.connect('deactivate', lambda _: print('closed', flush=True))
menu.popup(None, None, lambda *_: (900, 600, False), None, 0, 0)
Gdk.Display.get_default().sync()
print('open', flush=True)
Gtk.main()";

fn tap(key: &str) -> [Input; 2] {
    [true, false].map(|is_down| Input::Key { key: key.into(), code: String::new(), is_down })
}

#[test]
fn with_only_the_other_monitors_are_not_listed_shown_or_reached() {
    let server = XServer::start(Size::new(900, 300));
    let mut screen = server.pixels();
    for (name, left) in [("A", 0), ("B", 300), ("C", 600)] {
        server.run(
            "xrandr",
            &["--setmonitor", name, &format!("300/80x300/80+{left}+0"), if left == 0 { "screen" } else { "none" }],
        );
        screen.fill(Rect::new(left, 0, 300, 300), 0x10_2030 + left);
    }
    server.paint(screen.view(), 0, 0);
    let share = Share::start(&server.display, &["--only", " b, C", "--allow", "control"]);
    let browser = Browser::start("chromium");
    let tab = browser.open(&format!("{}&monitor=all", share.link));
    assert_same(&tab.exact(), &owned(screen.view().crop(Rect::new(300, 0, 600, 300))));
    assert_eq!(tab.evaluate("view.state.monitors.map(({ name }) => name)"), json!(["B", "C"]));

    let mut holder = TestViewer::holding(share.link_for("control"));
    let listed: Vec<_> = holder.viewer.monitors().iter().map(|monitor| monitor.id).collect();
    server.move_pointer(10, 10);
    for monitor in (0..8).filter(|id| !listed.contains(id)) {
        assert_ne!(holder.apply(&[Input::Move { monitor, x: 5, y: 5 }]), "");
    }
    assert_ne!(holder.apply(&[Input::Button { button: Button::Left, is_down: true }]), "");
    assert_eq!((server.pointer(), server.held()), ((10, 10), 0));
    assert_eq!(holder.apply(&[Input::Move { monitor: listed[0], x: 5, y: 5 }]), "");
    holder.apply(&[Input::MoveBy { right: -100, down: 0 }]);
    assert!(server.pointer().0 >= 300);

    for (names, words) in [("D", "\"A\", \"B\", \"C\""), ("", "names nothing")] {
        let output = framewire(&["share", "--listen", "127.0.0.1:0", "--only", names], |command| {
            command.env("DISPLAY", &server.display)
        });
        assert!(String::from_utf8_lossy(&output.stderr).contains(words), "{output:?}");
    }
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn a_window_is_shown_without_what_covers_it_and_input_goes_nowhere_else() {
    let server = XServer::start(Size::new(1000, 700));
    let _manager = server.manage_windows();
    let area = Rect::new(100, 80, 700, 450);
    let shared = Form::open(server.command(Form::PYTHON), area);
    shared.await_value("active", true);
    let id = server.run("xdotool", &["search", "--sync", "--onlyvisible", "--name", "form.py"]);
    server.run("xdotool", &["set_window", "--name", "Quarterly Report", id.trim()]);
    let share = Share::start(&server.display, &["--window", "quarterly", "--allow", "control"]);
    let browser = Browser::start("chromium");
    let tab = browser.open(&share.link);
    let differences = || differing_pixels(tab.exact().view(), server.pixels().view().crop(area));
    wait_until("the window", || differences() == 0);

    let cover = Form::open(server.command(Form::PYTHON), Rect::new(150, 120, 700, 450));
    cover.await_value("active", true);
    server.run("xdotool", &["type", "secret"]);
    cover.await_value("text", "secret");
    // Where the cover has its text, the shared window's field is blank.
    let picture = tab.exact();
    let field = picture.view().crop(Rect::new(20, 20, 300, 100));
    assert!(differences() > 0 && field.rows().flatten().all(|&pixel| pixel == field.row(0)[0]));

    let mut holder = TestViewer::holding(share.link_for("control"));
    assert_eq!(holder.apply(&[Input::Text { text: "typed".into() }]), "");
    shared.await_value("text", "typed");
    let monitor = holder.viewer.monitors()[0].id;
    assert_eq!(holder.apply(&[Input::Move { monitor, x: 700, y: 5 }]), code::OUT_OF_BOUNDS);
    assert_ne!(holder.apply(&[&[Input::Modifiers { held: Modifiers::ALT }][..], &tap("Tab")].concat()), "");
    holder.apply(&[Input::ReleaseAll {}]);
    server.run("xdotool", &["search", "--name", "form.py", "windowactivate", "--sync"]);
    let (x, y) = Form::CHECKBOX;
    let click = [true, false].map(|is_down| Input::Button { button: Button::Left, is_down });
    assert_eq!(holder.apply(&[&[Input::Move { monitor, x: x + 60, y: y + 15 }][..], &click].concat()), "");
    shared.await_value("checked", true);

    // The desktop's menu grabs both devices, and the focus stays where it was.
    let menu = Process::start(server.command(Form::PYTHON).args(["-c", MENU]));
    assert_eq!(menu.line(), "open");
    assert_eq!(holder.apply(&tap("x")), code::NOT_ALLOWED);
    assert_eq!(holder.apply(&click), code::NOT_ALLOWED);
    assert_eq!(holder.apply(&tap("Escape")), "");
    assert_eq!(menu.line(), "closed");
    assert_eq!(holder.apply(&tap("y")), "");

    server.run("xdotool", &["windowsize", id.trim(), "750", "480"]);
    tab.await_true("view.state.picture.width === 750");
    drop(shared);
    tab.await_phase("waiting");
    assert_ne!(holder.apply(&tap("x")), "");
    server.run("xdotool", &["search", "--name", "form.py", "windowactivate", "--sync", "type", "!"]);
    assert_eq!(cover.await_value("text", "secret!")["checked"], false);
}
