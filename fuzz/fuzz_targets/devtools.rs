//! Any accessibility tree and DOM snapshot of a browser is read as controls.

#![no_main]

#[path = "../../capture/src/backends/browser/page_tree.rs"]
mod page_tree;

use framewire_capture::automation::{self, Tree};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok([tree, snapshot]) = serde_json::from_slice::<[Value; 2]>(bytes) else { return };
    page_tree::parents(&snapshot);
    let roots = page_tree::root(&tree, &snapshot, 1920, 0).into_iter().collect();
    Tree { roots, is_truncated: false, address: String::new() }.into_elements();
});
