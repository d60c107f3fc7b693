//! Answers a page's request for files with a tab that lists the shared folder. The system's own dialog would open every
//! file of the node's user.

use std::{
    cmp::Reverse,
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde_json::{Value, json};

use super::client::{Client, TabState, result_of};
use crate::Error;

/// Folders are searched from the top, until they have given this many names.
const MAX_NAMES: usize = 5000;

/// Fills the blank tab, and resolves to the indices of the chosen files.
const CHOOSER: &str = r#"(names, isMultiple, note) => new Promise((resolve) => {
  const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
  const { body } = document;
  document.title = "Choose a file";
  body.style = "font: 16px/1.5 system-ui, sans-serif; max-width: 40em; margin: 2em auto; padding: 0 1em";
  add(body, "h1", { textContent: isMultiple ? "Choose files" : "Choose a file" });
  add(body, "p", { textContent: note });
  const bar = add(body, "p", { style: "display: flex; gap: 0.5em" });
  const filter = add(bar, "input", { ariaLabel: "Filter", placeholder: "Filter", style: "flex: 1", hidden: !names.length });
  const rows = names.map((name, index) => {
    const row = add(body, "div", { style: "margin: 0.25em 0" });
    if (!isMultiple) add(row, "button", { textContent: name, onclick: () => resolve([index]) });
    else add(row, "label").append(Object.assign(document.createElement("input"), { type: "checkbox" }), name);
    return row;
  });
  const ticked = () => rows.flatMap((row, index) => (row.querySelector(":checked") ? [index] : []));
  if (isMultiple && names.length) add(bar, "button", { textContent: "Open", onclick: () => resolve(ticked()) });
  add(bar, "button", { textContent: "Cancel", onclick: () => resolve([]) });
  filter.oninput = () => {
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(filter.value.toLowerCase());
  };
  filter.onkeydown = ({ key }) => key === "Enter" && rows.find((row) => !row.hidden)?.firstChild.click();
  onkeydown = ({ key }) => key === "Escape" && resolve([]);
  for (const control of body.querySelectorAll("button, input")) control.style.font = "inherit";
  filter.focus();
})"#;

/// `request` is the parameters of `Page.fileChooserOpened`. Blocks until the choice is made.
pub(super) fn run(client: &Client, opener: &TabState, request: &Value) -> Result<(), Error> {
    let uploads = || client.operator.lock().as_ref().map(|operator| operator.uploads.clone());
    let (Some(_only_one), Some(folder)) = (client.file_chooser.try_lock(), uploads()) else { return Ok(()) };
    let has_input = !request["backendNodeId"].is_null();
    let files = folder.as_deref().filter(|_| has_input).map(list_files).unwrap_or_default();
    let note = match &folder {
        _ if !has_input => "This page asks for direct access to a file, which it cannot be given.",
        None => "No file can be uploaded. That takes `--allow files`, and a link with the scope files.",
        Some(_) if files.is_empty() => "The shared folder has no files. Put the file there first.",
        Some(_) => "From the shared folder, the newest first.",
    };
    let names: Vec<_> = files.iter().map(|path| path.to_string_lossy()).collect();
    let expression = format!("({CHOOSER})({}, {}, {})", json!(names), request["mode"] != "selectSingle", json!(note));

    let chooser = client.open_blank_tab()?;
    let call = json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
    let Ok(result) = client.send(&chooser.session, "Runtime.evaluate", call)?.recv().map(result_of) else {
        // The tab was closed.
        return Ok(());
    };
    // After an error, the tab has gone on to another page, and stays.
    let result = result?;
    let indices = result["result"]["value"].as_array().into_iter().flatten().filter_map(Value::as_u64);
    // Control may have passed to someone who may not upload.
    let folder = folder.filter(|folder| uploads().flatten().as_ref() == Some(folder));
    let resolve = |index: u64| confined(folder.as_ref()?, files.get(index as usize)?);
    let chosen: Vec<_> = indices.filter_map(resolve).collect();
    if !chosen.is_empty() {
        let files = json!({ "files": chosen, "backendNodeId": request["backendNodeId"] });
        client.send(&opener.session, "DOM.setFileInputFiles", files)?;
    }
    client.activate(opener)?;
    client.close(&chooser)
}

/// The file's whole path, unless a symbolic link has taken its place since it was listed.
fn confined(folder: &Path, file: &Path) -> Option<String> {
    let path = folder.join(file);
    path.canonicalize()
        .ok()?
        .starts_with(folder.canonicalize().ok()?)
        .then_some(std::path::absolute(path).ok()?.to_str()?.into())
}

/// Relative paths, the newest first, without hidden files and symbolic links.
fn list_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut folders = VecDeque::from([PathBuf::new()]);
    let mut names_left = MAX_NAMES;
    while let Some(parent) = folders.pop_front() {
        for entry in fs::read_dir(folder.join(&parent)).into_iter().flatten().flatten().take(names_left) {
            names_left -= 1;
            let path = parent.join(entry.file_name());
            match entry.metadata() {
                _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
                Ok(metadata) if metadata.is_dir() => folders.push_back(path),
                Ok(metadata) if metadata.is_file() => {
                    files.push((Reverse(metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)), path));
                }
                _ => {}
            }
        }
    }
    files.sort();
    files.into_iter().map(|(_, path)| path).collect()
}
