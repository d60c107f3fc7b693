//! Any text is a computer's record, its settings or its commands, or is refused.

#![no_main]
#![allow(dead_code)]

#[path = "../../computer/src/computer/history.rs"]
mod history;
#[path = "../../computer/src/record.rs"]
mod record;
#[path = "../../computer/src/settings.rs"]
mod settings;

use std::time::Duration;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(record::Record { mut definition, .. }) = serde_json::from_str(text)
        && definition.check().is_ok()
    {
        assert_eq!(std::path::Path::new(&definition.key()).components().count(), 1);
        definition.usage.add("2027-01", "ada", Duration::from_secs(1));
        assert!(definition.usage.in_month("2027-01") >= Duration::from_secs(1));
    }
    _ = serde_json::from_str::<settings::Settings>(text);
    _ = serde_json::from_str::<Vec<history::CommandRecord>>(text);
    history::CommandRecord::new(0, text, text, text, None, text);
});
