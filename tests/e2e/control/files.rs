//! Uploads into the shared folder, and downloads from it.

use std::{fs, path::Path};

use framewire_engine::{
    ViewerEvent,
    builtin::{self, FILES, FileAnswer, FileReply, FileRequest, FileStep},
    code,
};
use framewire_rig::{Form, Process, Relay, Share, XServer, wait_until};
use serde_json::json;
use tempfile::TempDir;

use super::{SIZE, page::Page};
use crate::support::{Browser, NativeWindow, Tab, TestViewer, audit_details};

fn share(display: &str, folder: &Path, arguments: &[&str]) -> Share {
    Share::start(display, &[&["--allow", "control,files", "--folder", folder.to_str().unwrap()], arguments].concat())
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// The paths of all that is in a folder.
fn tree(folder: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let inner = if entry.path().is_dir() { tree(&entry.path()) } else { Vec::new() };
        paths.extend(inner.iter().map(|path| format!("{name}/{path}")).chain(inner.is_empty().then(|| name.clone())));
    }
    paths.sort();
    paths
}

/// A folder `photos` with a file, an inner file and an empty folder.
fn photos(parent: &Path) -> std::path::PathBuf {
    let photos = parent.join("photos");
    for folder in ["empty", "inner"] {
        fs::create_dir_all(photos.join(folder)).unwrap();
    }
    fs::write(photos.join("<b>größe & co.bin"), noise(300_000)).unwrap();
    fs::write(photos.join("inner/nothing"), "").unwrap();
    photos
}

const PHOTOS: [&str; 3] = ["photos/<b>größe & co.bin", "photos/empty", "photos/inner/nothing"];

fn drop_on(tab: &Tab<'_>, path: &Path) {
    let data = json!({ "items": [], "files": [path], "dragOperationsMask": 1 });
    for kind in ["dragEnter", "dragOver", "drop"] {
        tab.devtools("Input.dispatchDragEvent", json!({ "type": kind, "x": 300, "y": 300, "data": data }));
    }
}

fn button(list: &str, text: &str) -> String {
    format!("[...{list}.querySelectorAll('button')].find((each) => each.textContent.startsWith({text:?}))")
}

#[track_caller]
fn await_row(tab: &Tab<'_>, words: &str) {
    tab.await_true(&format!("transfers.firstChild?.textContent.includes({words:?})"));
}

#[test]
fn the_page_uploads_browses_and_downloads_and_asks_before_it_replaces() {
    let server = XServer::start(SIZE);
    let [shared, local, downloads] = [(); 3].map(|()| TempDir::new().unwrap());
    let share = share(&server.display, shared.path(), &[]);
    let browser = Browser::start("chromium");
    let page = Page::open(&browser, share.link_for("control"));
    let tab = &page.tab;
    let notes = local.path().join("notes.txt");
    fs::write(&notes, "first").unwrap();
    tab.await_phase("live");
    drop_on(tab, &notes);
    tab.await_text("toast-message", "Take control");
    page.take();
    assert_eq!(tab.evaluate("toast.hidden"), true);

    drop_on(tab, &photos(local.path()));
    await_row(tab, "Uploaded 300 kB.");
    assert_eq!(tree(shared.path()), PHOTOS);
    drop_on(tab, &notes);
    await_row(tab, "Uploaded");
    let read = |name: &str| fs::read_to_string(shared.path().join(name)).unwrap();
    for (answer, result, expected) in
        [("Skip", "Skipped", "first"), ("Keep both", "Uploaded", "first"), ("Replace", "Uploaded", "Replace")]
    {
        fs::write(&notes, answer).unwrap();
        drop_on(tab, &notes);
        await_row(tab, "notes.txt is already there");
        if answer == "Skip" {
            tab.assert_passes_axe();
        }
        tab.click_on(&button("transfers", answer));
        await_row(tab, result);
        assert_eq!(read("notes.txt"), expected);
    }
    assert_eq!(read("notes (2).txt"), "Keep both");

    // More than a page keeps in memory, and more names than one message holds.
    let large = noise(17 << 20);
    fs::write(shared.path().join("photos/large.bin"), "").unwrap();
    for number in 0..100 {
        fs::write(shared.path().join(format!("photos/z{number}")), "").unwrap();
    }
    tab.devtools("Browser.setDownloadBehavior", json!({ "behavior": "allow", "downloadPath": downloads.path() }));
    tab.evaluate(&format!("{}.focus()", button("entries", "photos/")));
    tab.press("Enter");
    tab.await_text("entries", "z99");
    tab.await_text("entries", "<b>größe & co.bin300 kB");
    fs::write(shared.path().join("photos/large.bin"), &large).unwrap();
    tab.evaluate(&format!("{}.focus()", button("entries", "large.bin")));
    tab.press("Enter");
    wait_until("the download", || tree(downloads.path()) == ["large.bin"]);
    assert!(fs::read(downloads.path().join("large.bin")).unwrap() == large);
    tab.assert_passes_axe();
    let audit = audit_details(&share.state, &["upload", "download"]);
    assert!(audit.len() == 7 && audit[6].contains("photos/large.bin, 17825792 bytes"), "{audit:?}");
    let stored = "navigator.storage.getDirectory().then((root) => root.getDirectoryHandle('downloads'))
        .then((folder) => Array.fromAsync(folder.keys())).then((names) => names.length)";
    assert_eq!(tab.evaluate(stored), 1);

    tab.evaluate(
        "{ const picker = document.getElementById('upload-files-picker'), picked = new DataTransfer();
           picked.items.add(new File(['picked'], 'picked.txt'));
           picker.click = () => { picker.files = picked.files; picker.dispatchEvent(new Event('change')) }; true }",
    );
    tab.activate_by_keyboard("document.getElementById('upload-files')");
    await_row(tab, "Uploaded 6");
    assert_eq!(read("photos/picked.txt"), "picked");

    // Without control, a transfer waits, so it is surely unfinished when it is cancelled or the link changes.
    tab.evaluate(&format!("view.requestControl('give-back'), {}.click()", button("entries", "large.bin")));
    tab.await_true("!view.state.control.isMine");
    tab.activate_by_keyboard(&button("transfers", "Cancel"));
    await_row(tab, "Cancelled.");
    assert_eq!((tree(downloads.path()).len(), tab.evaluate(stored)), (1, json!(1)));
    let upload =
        "{ const upload = view.files.upload('a', new Blob()); view.link = view.link.replace('/n/', '/n/other');
                    upload.catch((error) => error.problem.code) }";
    assert_eq!(tab.evaluate(upload), "node_left");
}

#[test]
#[ignore = "slow; scripts/test --full runs it"]
fn a_transfer_resumes_after_the_relay_has_died_and_a_cancelled_one_leaves_nothing() {
    let server = XServer::start(SIZE);
    let shared = TempDir::new().unwrap();
    let mut relay = Relay::start(&[]);
    let share = share(&server.display, shared.path(), &["--relay", &relay.node_link("desk")]);
    let browser = Browser::start("firefox");
    let page = Page::take_over(&browser, share.link_for("control"));
    let tab = &page.tab;
    // Each transfer gives control back half-way, so that it is surely under way when the relay dies.
    tab.evaluate(
        "window.bytes = Uint8Array.from({ length: 4e6 }, (_, index) => index % 251);
         window.run = (start) => {
           Object.assign(window, { outcome: null, isHalfWay: false, wentBack: false, abort: new AbortController() });
           let last = 0;
           const onProgress = (done) => {
             wentBack ||= done < last;
             last = done;
             if (done > 2e6 && !isHalfWay) view.requestControl('give-back');
             isHalfWay ||= done > 2e6;
           };
           start({ onProgress, signal: abort.signal }).then(() => outcome = 'done', (error) => outcome = error.name);
         };
         true",
    );
    let mut interrupt = |start: &str| {
        tab.evaluate(&format!("run((options) => {start})"));
        tab.await_true("isHalfWay && !view.state.control.isMine");
        relay.process.terminate();
        tab.await_phase("reconnecting");
        relay.restart(&[]);
        tab.await_phase("live");
        assert_eq!(tab.evaluate("view.requestControl('take'), outcome"), json!(null));
        tab.await_true("outcome === 'done' && !wentBack");
    };
    interrupt("view.files.upload('a/b.bin', new Blob([bytes]), options)");
    assert!(
        fs::read(shared.path().join("a/b.bin"))
            .unwrap()
            .into_iter()
            .eq((0..4_000_000).map(|index| (index % 251) as u8))
    );
    tab.evaluate("window.parts = []");
    interrupt(
        "view.files.download('a/b.bin', new WritableStream({ write: (part) => void parts.push(...part) }), options)",
    );
    assert_eq!(
        tab.evaluate("parts.length === bytes.length && parts.every((byte, index) => byte === bytes[index])"),
        true
    );

    tab.evaluate("run((options) => view.files.upload('cancelled', new Blob([bytes]), options))");
    tab.await_true("isHalfWay && !view.state.control.isMine");
    assert_eq!(tree(shared.path()), ["a/b.bin"]);
    tab.evaluate("abort.abort()");
    tab.await_true("outcome === 'AbortError'");
    assert_eq!(tree(shared.path()), ["a/b.bin"]);
}

fn call(client: &mut TestViewer, step: FileStep) -> Result<FileAnswer, String> {
    client.viewer.subscribe(FILES);
    client.viewer.send_message(FILES, builtin::encode(&FileRequest { id: 1, step })).unwrap();
    match client.until(|_, event| matches!(event, ViewerEvent::ChannelMessage(_) | ViewerEvent::Refused(_))) {
        ViewerEvent::ChannelMessage(message) => match builtin::decode::<FileReply>(message.data).unwrap().answer {
            FileAnswer::Failed { problem } => Err(problem.code().into()),
            answer => Ok(answer),
        },
        ViewerEvent::Refused(problem) => Err(problem.code().into()),
        _ => unreachable!(),
    }
}

#[test]
fn nothing_outside_the_folder_is_reached_and_only_a_person_with_control_transfers() {
    let server = XServer::start(SIZE);
    let [shared, outside] = [(); 2].map(|()| TempDir::new().unwrap());
    fs::write(outside.path().join("secret"), "secret").unwrap();
    std::os::unix::fs::symlink(outside.path(), shared.path().join("link")).unwrap();
    let share = share(&server.display, shared.path(), &[]);
    let list = || FileStep::List { path: String::new(), offset: 0 };
    let mut agent = TestViewer::holding(share.link_for("agent"));
    assert_eq!(call(&mut agent, list()).unwrap_err(), code::NOT_ALLOWED);
    let mut client = TestViewer::ready(share.link_for("control"));
    assert_eq!(call(&mut client, list()).unwrap_err(), code::CONTROL_HELD);
    client.take().unwrap();
    assert_eq!(call(&mut client, list()), Ok(FileAnswer::Entries { entries: Vec::new(), total: 0 }));
    let create = |path: &str, replaces| FileStep::Create { path: path.into(), size: 2, key: "key".into(), replaces };
    let up = format!("../{}/secret", outside.path().file_name().unwrap().display());
    for path in ["link/secret", &up, outside.path().join("secret").to_str().unwrap()] {
        call(&mut client, FileStep::Open { path: path.into() }).unwrap_err();
        call(&mut client, create(path, true)).unwrap_err();
    }

    // A file that appears during an upload is kept, and so is the old one when a part is missing.
    let write = |data: &'static str| FileStep::Write { offset: 0, data: data.into() };
    call(&mut client, create("late", false)).unwrap();
    call(&mut client, write("ab")).unwrap();
    fs::write(shared.path().join("late"), "old").unwrap();
    assert_eq!(call(&mut client, FileStep::Finish {}).unwrap_err(), code::FILE_EXISTS);
    call(&mut client, create("late", true)).unwrap();
    call(&mut client, write("a")).unwrap();
    call(&mut client, FileStep::Finish {}).unwrap_err();
    assert_eq!(fs::read(shared.path().join("late")).unwrap(), b"old");
    assert_eq!(tree(shared.path()), ["late", "link/secret"]);
}

#[test]
fn the_largest_numbers_and_names_in_a_request_cost_one_part_at_most() {
    let server = XServer::start(SIZE);
    let shared = TempDir::new().unwrap();
    let contents = noise(4 * builtin::MAX_PART_LENGTH);
    fs::write(shared.path().join("old"), &contents).unwrap();
    let share = share(&server.display, shared.path(), &[]);
    let mut client = TestViewer::holding(share.link_for("control"));
    let mut call = |step| call(&mut client, step);

    let listed = call(FileStep::List { path: String::new(), offset: u32::MAX });
    assert_eq!(listed, Ok(FileAnswer::Entries { entries: Vec::new(), total: 1 }));
    call(FileStep::Open { path: "old".into() }).unwrap();
    let data = contents[..builtin::MAX_PART_LENGTH].to_vec().into();
    assert_eq!(call(FileStep::Read { offset: 0, length: u32::MAX }), Ok(FileAnswer::Data { data }));
    call(FileStep::Read { offset: u64::MAX, length: u32::MAX }).unwrap_err();

    let create = |path: String| FileStep::Create { path, size: u64::MAX, key: "key".into(), replaces: false };
    for path in ["x".repeat(8192), "x/".repeat(4000) + "x"] {
        call(create(path.clone())).unwrap_err();
        call(FileStep::CreateFolder { path }).unwrap_err();
    }
    call(create("new".into())).unwrap();
    call(FileStep::Write { offset: 0, data: "ab".into() }).unwrap();
    call(FileStep::Write { offset: u64::MAX, data: "cd".into() }).unwrap_err();
    call(FileStep::Finish {}).unwrap_err();
    assert_eq!(fs::read_dir(shared.path()).unwrap().count(), 1);
}

#[test]
fn the_window_uploads_what_is_dropped_on_it() {
    let server = XServer::start(SIZE);
    let [shared, local] = [(); 2].map(|()| TempDir::new().unwrap());
    fs::create_dir_all(shared.path().join("photos/inner")).unwrap();
    fs::write(shared.path().join(PHOTOS[2]), "old").unwrap();
    let share = share(&server.display, shared.path(), &[]);
    let window = NativeWindow::open(share.link_for("control"), &[]);
    window.take_control();
    let script = "import gi, sys, pathlib; gi.require_version('Gtk', '3.0'); from gi.repository import Gdk, Gtk
source = Gtk.Window(type=Gtk.WindowType.POPUP, width_request=60, height_request=60)
source.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
source.drag_source_add_uri_targets()
source.connect('drag-data-get', lambda _w, _c, data, *_: data.set_uris([pathlib.Path(sys.argv[1]).as_uri()]))
for signal in ['map-event', 'drag-begin']: source.connect(signal, lambda *_: print(flush=True))
source.show(); Gtk.main()";
    let mut python = window.server.command(Form::PYTHON);
    let source = Process::start(python.args(["-c", script]).arg(photos(local.path())).env("NO_AT_BRIDGE", "1"));
    source.line();
    wait_until("the upload", || {
        window.xdotool("mousemove 20 20 mousedown 1 mousemove 45 45 sleep 0.2 mousemove 400 300 sleep 0.2 mousemove 410 310 sleep 0.2 mouseup 1 sleep 0.5");
        tree(shared.path()).len() > 1
    });
    wait_until("all of it", || tree(shared.path()) == [&PHOTOS[..], &["photos/inner/nothing (2)"]].concat());
    assert!(fs::read(shared.path().join(PHOTOS[0])).unwrap() == noise(300_000));
    assert_eq!(fs::read(shared.path().join(PHOTOS[2])).unwrap(), b"old");
}
