//! Tasks in a desktop's programs, done by element and with no coordinates.

use serde_json::json;

use super::{await_element, click, failure, on, run, start_in_folder};

#[test]
fn a_spreadsheet_is_edited_and_saved_by_element() {
    let arguments = ["--source", "virtual", "--monitors", "1280x768", "--env", "GSETTINGS_BACKEND=memory"];
    let (folder, _share, mut agent) = start_in_folder("", "control,exec,files,resize", &arguments);
    agent.call("write_file", json!({ "path": "prices.csv", "content": "Item,Price\nTea,3\nMilk,4\n" }));
    agent.call("exec", run("HOME=$PWD gnumeric prices.csv &"));
    let name_box = await_element(&mut agent, "textbox:A1")["id"].take();

    let windows = agent.call(
        "windows",
        json!({ "action": "resize", "window": "prices", "x": 10, "y": 20, "width": 900, "height": 600 }),
    );
    assert_eq!(windows["windows"][0]["bounds"], json!({ "x": 10, "y": 20, "width": 900, "height": 600 }));
    let terminal = &windows["windows"][1];
    let focused = agent.call("windows", json!({ "action": "focus", "window": terminal["id"] }));
    assert_eq!([&focused["windows"][0]["program"], &focused["windows"][0]["focused"]], [&json!("XTerm"), &json!(true)]);
    assert_eq!(agent.call("elements", json!({}))["elements"], json!([]));
    agent.call("windows", json!({ "action": "focus", "window": "prices" }));

    agent.call("display", json!({ "layout": "de" }));
    assert!(agent.call("exec", run("setxkbmap -query"))["stdout"].as_str().unwrap().contains(" de\n"));
    let actions = json!([
        { "tool": "click", "arguments": { "element": name_box, "count": 3 } },
        { "tool": "type", "arguments": { "text": "A4\nZusammen\t=SUM(B2:B3)\n" } },
        { "tool": "click", "arguments": on("File") },
        { "tool": "click", "arguments": on("Save in the cloud") },
        { "tool": "click", "arguments": on("Quit") },
    ]);
    let batch = agent.attempt("batch", json!({ "actions": actions }));
    assert_eq!((failure(&batch).as_str(), &batch["completed"]), ("element_unknown unknown retryable", &json!(3)));
    click(&mut agent, "Save As");
    await_element(&mut agent, "Cancel");
    agent.call("click", json!({ "element": "textbox:Name", "count": 3 }));
    agent.call("type", json!({ "text": "total.gnumeric" }));
    click(&mut agent, "button:Save");
    framewire_rig::wait_until("the file", || folder.path().join("total.gnumeric").exists());
    let saved = agent.call("exec", run("HOME=$PWD ssconvert -T Gnumeric_stf:stf_csv total.gnumeric fd://1"));
    assert_eq!(saved["stdout"], "Item,Price\nTea,3\nMilk,4\nZusammen,7\n");

    let left = agent.call("windows", json!({ "action": "close", "window": "total" }));
    assert_eq!(left["windows"].as_array().unwrap().len(), 1, "{left}");
    assert_eq!(agent.call("display", json!({ "width": 800, "height": 600 }))["monitors"][0]["width"], 800);
    assert_eq!(failure(&agent.attempt("display", json!({ "layout": "no such" }))), "invalid_argument no");
}
