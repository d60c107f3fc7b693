//! What `export` and `snapshot` print once they have saved a file.

use std::path::Path;

use framewire_command::{note, print};
use framewire_engine::Size;
use serde_json::json;

pub(crate) fn print_saved(file: &Path, size: Size, json: bool) {
    let file = file.display().to_string();
    if json {
        print(json!({ "event": "saved", "file": file, "width": size.width, "height": size.height }));
    } else {
        note(format_args!("Saved {file} ({size})."));
    }
}
