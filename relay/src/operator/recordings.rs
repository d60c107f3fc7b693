//! `framewire-relay recordings`.

use std::{path::Path, time::Duration};

use framewire_transport::unix_now;
use serde_json::json;

use super::{
    Answer,
    table::{counted, moment, table},
};
use crate::{
    Problem,
    recording::{Library, Listed},
    settings::{Shelf, Volume},
    store::Store,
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

pub(super) fn run(Arguments { node, label, delete }: Arguments, folder: &Path) -> Result<Answer, Problem> {
    let (library, node) =
        (Library::new(Store::open(folder)?, folder, &Shelf::default(), false)?, node.as_deref().map(str::trim));
    if !delete.is_empty() {
        return remove(&library, node, &delete);
    }
    let mut recordings = library.list(node)?;
    recordings.retain(|recording| label.as_ref().is_none_or(|label| recording.label == label.trim()));
    let rows = recordings.iter().map(|recording @ Listed { id, node, label, started, duration, bytes, .. }| {
        let length = humantime::format_duration(Duration::from_secs((duration / 1000).into())).to_string();
        let state = match recording.finished {
            true => "finished",
            false if recording.is_growing(unix_now()) => "recording",
            false => "unfinished",
        };
        [
            id.clone(),
            node.clone(),
            moment(started / 1000),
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
    Ok(Answer { json: json!({ "recordings": listed.collect::<Vec<_>>() }), text })
}

/// Nothing is deleted unless all are known.
fn remove(library: &Library, node: Option<&str>, names: &[String]) -> Result<Answer, Problem> {
    let ids = names
        .iter()
        .filter_map(|name| name.trim().rsplit(['/', '\\']).next())
        .map(|name| name.trim_end_matches(".fwr"));
    let found: std::collections::BTreeMap<_, _> =
        ids.map(|id| Ok((id, library.path_of(node, id, |_| true)?))).collect::<Result<_, Problem>>()?;
    found.iter().try_for_each(|(id, path)| library.delete(id, path))?;
    let text = format!("Deleted {}.", counted(found.len(), "recording"));
    Ok(Answer { json: json!({ "deleted": found.keys().collect::<Vec<_>>() }), text })
}
