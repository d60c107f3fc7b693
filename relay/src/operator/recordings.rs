//! `framewire-relay recordings`.

use std::time::Duration;

use framewire_command::{
    table::{counted, format_time, table},
    units::Volume,
};
use framewire_protocol::unix_now;
use serde_json::json;

use super::output::{CommandOutput, Context};
use crate::{
    Problem,
    recording::{RecordingInfo, RecordingStore},
    settings::Retention,
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Only this node's
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Only those with this label
    #[arg(long, value_name = "TEXT", conflicts_with = "delete")]
    label: Option<String>,
    /// Delete these, given by their ids or their files. One that is being written goes on in a new file
    #[arg(long, value_name = "ID", num_args = 1..)]
    delete: Vec<String>,
}

pub(super) fn run(
    Arguments { node, label, delete }: Arguments,
    context: &Context<'_>,
) -> Result<CommandOutput, Problem> {
    let store = RecordingStore::new(context.store.existing_index()?, context.folder, &Retention::default(), false)?;
    let node = node.as_deref().map(str::trim);
    if !delete.is_empty() {
        return remove(&store, node, &delete);
    }
    let mut recordings = store.list(node)?;
    let elsewhere = store.count_elsewhere(node)?;
    if elsewhere > 0 {
        context.warn(format!(
            "Not listed, since only another relay's disk has them: {}.",
            counted(elsewhere, "recording")
        ));
    }
    recordings.retain(|recording| label.as_ref().is_none_or(|label| recording.label == label.trim()));
    let rows =
        recordings.iter().map(|recording @ RecordingInfo { id, node, label, started, duration, bytes, .. }| {
            let length = humantime::format_duration(Duration::from_secs((duration / 1000).into())).to_string();
            let state = if recording.finished {
                "finished"
            } else if recording.is_growing(unix_now()) {
                "recording"
            } else {
                "unfinished"
            };
            [
                id.clone(),
                node.clone(),
                format_time(started / 1000),
                length,
                Volume(Some(*bytes)).to_string(),
                state.into(),
                label.clone(),
            ]
        });
    let text = match recordings.last().and_then(|latest| latest.path.parent()) {
        None => "There is no such recording.".into(),
        Some(folder) => format!(
            "{}\n\n{} in {}. The latest is in {}, as ID.fwr.",
            table(["ID", "NODE", "STARTED", "LENGTH", "SIZE", "STATE", "LABEL"], rows),
            Volume(Some(recordings.iter().map(|recording| recording.bytes).sum())),
            counted(recordings.len(), "recording"),
            folder.display()
        ),
    };
    let listed = recordings.iter().map(|recording| {
        let mut json = json!(recording);
        json["file"] = recording.path.display().to_string().into();
        json
    });
    Ok(CommandOutput { json: json!({ "recordings": listed.collect::<Vec<_>>() }), text })
}

/// Nothing is deleted unless all are known.
fn remove(store: &RecordingStore, node: Option<&str>, names: &[String]) -> Result<CommandOutput, Problem> {
    let ids = names
        .iter()
        .filter_map(|name| name.trim().rsplit(['/', '\\']).next())
        .map(|name| name.trim_end_matches(".fwr"));
    let found: std::collections::BTreeMap<_, _> =
        ids.map(|id| Ok((id, store.find(node, id, |_| true)?))).collect::<Result<_, Problem>>()?;
    for entry in found.values() {
        store.delete(entry)?;
    }
    let text = format!("Deleted {}.", counted(found.len(), "recording"));
    Ok(CommandOutput { json: json!({ "deleted": found.keys().collect::<Vec<_>>() }), text })
}
