//! `backup`, `restore` and `migrate`, which each copy one store into another. A backup is a state folder.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use framewire_command::{state_files, table::counted};
use serde_json::json;
use tempfile::TempDir;

use super::output::{CommandOutput, Context};
use crate::{
    Problem, admin::is_any_relay_running, admin_store::AdminStore, folder_store::FolderStore, keys, serve_info,
};

#[derive(clap::Args)]
pub(super) struct BackupArguments {
    /// A new folder. It will hold the keys, so keep it as safe as those
    #[arg(value_name = "DIR")]
    to: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct RestoreArguments {
    /// The folder that `backup` made
    #[arg(value_name = "DIR")]
    from: PathBuf,
}

fn output(rows: u64, outcome: String) -> CommandOutput {
    CommandOutput {
        json: json!({ "rows": rows }),
        text: format!("Copied {}. {outcome}", counted(rows as usize, "row")),
    }
}

pub(super) fn backup(BackupArguments { to }: BackupArguments, context: &Context<'_>) -> Result<CommandOutput, Problem> {
    context.store.known_rules()?;
    context.save_relays();
    let rows = FolderStore::open(to.clone())?.import(context.store)?;
    Ok(output(rows, format!("{} has all but the recordings themselves.", to.display())))
}

pub(super) fn restore(
    RestoreArguments { from }: RestoreArguments,
    context: &Context<'_>,
) -> Result<CommandOutput, Problem> {
    if !keys::has_token_key(&from) {
        return Err(Problem::invalid(
            format!("{} holds no backup.", from.display()),
            "Give the folder that `backup` made.",
        ));
    }
    // Opening a state writes to it, and a backup may be read-only.
    let copy = copy_files(&from).map_err(|error| state_files::unusable(&from, error))?;
    let rows = context.store.import(&FolderStore::open(copy.path().into())?)?;
    Ok(output(rows, "Repeat any revocation that was made after the backup.".into()))
}

fn copy_files(folder: &Path) -> io::Result<TempDir> {
    let copy = TempDir::new()?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.path().is_file() {
            let mut file = state_files::private_file().write(true).open(copy.path().join(entry.file_name()))?;
            io::copy(&mut File::open(entry.path())?, &mut file)?;
        }
    }
    Ok(copy)
}

/// Keeps a later relay or command from taking the folder for the whole state.
pub(super) fn mark_moved(folder: &Path) -> Result<(), Problem> {
    state_files::open_lock_file(&folder.join(serve_info::DATABASE_MARKER)).map(drop)
}

pub(super) fn migrate(Context { folder, store, .. }: &Context<'_>) -> Result<CommandOutput, Problem> {
    if store.open_cluster().is_none() {
        return Err(Problem::invalid("There is no database to move the state to.", "Give --database postgres://…."));
    }
    let hint = "Start `framewire-relay serve` with the --database that it was moved to.";
    let source = FolderStore::open(folder.into()).map_err(|problem| Problem::invalid(problem.message(), hint))?;
    source.known_rules()?;
    if is_any_relay_running(folder)? {
        return Err(Problem::invalid("A relay is running with its state in this folder.", "Stop it first."));
    }
    let _lock = serve_info::lock(folder)?;
    let rows = store.import(&source)?;
    mark_moved(folder)?;
    Ok(output(rows, "Every link keeps working. From now on, give each command this --database.".into()))
}
