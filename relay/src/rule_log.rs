//! `rules.log`: the operator's limits, pauses and revocations, as a header line and then one [`RuleChange`] per line.
//!
//! The log is separate from the database, so that losing the database revives no token. It ends in blank padding, which
//! later changes overwrite, so that a change needs no free disk space. The database has a copy of the rules.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use framewire_command::state_files::{self, unusable};

use crate::{
    Problem, code, keys,
    rules::{RuleChange, Rules},
    serve_info::ServeInfo,
};

const FILE: &str = "rules.log";
/// An empty file, created with the first rule change. It shows that lost rules may have held revocations.
pub(crate) const CHANGES_MARKER: &str = "has-orders";
/// The database, which has the other copy of the rules.
pub(crate) const DATABASE_FILE: &str = "relay.db";
const HEADER: &str = "framewire rules 1\n";
/// Enough for about a thousand changes.
const PADDING_BYTES: usize = 64 << 10;

/// The readable part of a log, which may be damaged.
pub(crate) struct Contents {
    pub(crate) changes: Vec<RuleChange>,
    /// The file exists, has its header, and every line parses.
    pub(crate) is_intact: bool,
    /// The offset for the next change.
    end: usize,
    length: usize,
}

pub(crate) fn parse(bytes: &[u8]) -> Contents {
    // A line without its line break was cut off by a crash, and so was never confirmed.
    let end = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    let body = bytes[..end].strip_prefix(HEADER.as_bytes());
    let mut contents = Contents { changes: Vec::new(), is_intact: body.is_some(), end, length: bytes.len() };
    for line in body.unwrap_or(&bytes[..end]).split_inclusive(|&byte| byte == b'\n') {
        match serde_json::from_slice(line) {
            Ok(change) => contents.changes.push(change),
            Err(_) => contents.is_intact = false,
        }
    }
    contents
}

pub(crate) fn salvage(folder: &Path) -> Result<Contents, Problem> {
    let path = folder.join(FILE);
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(parse(&[])),
        bytes => Ok(parse(&bytes.map_err(|error| unusable(&path, error))?)),
    }
}

fn rules_of(contents: Contents, folder: &Path) -> Result<Rules, Problem> {
    if !contents.is_intact {
        let message = format!("{} is missing or damaged.", folder.join(FILE).display());
        return Err(Problem::new(code::FILE_ERROR, message, "Restart the relay, which restores it from the database."));
    }
    Ok(contents.changes.into_iter().collect())
}

pub(crate) fn read(folder: &Path) -> Result<Rules, Problem> {
    rules_of(salvage(folder)?, folder)
}

/// Whether starting with no rules could make revoked tokens work again.
pub(crate) fn may_have_had_revocations(folder: &Path, is_standalone: bool) -> bool {
    // An embedded relay of the first release left keys and no database, but it accepted no revocations either.
    keys::has_token_key(folder) && (is_standalone || ServeInfo::exists(folder) || folder.join(CHANGES_MARKER).exists())
}

/// For a relay built without SQLite, which has only the log. Creates the log in a new folder, and fails if rules may be
/// lost.
#[cfg(any(test, not(feature = "sqlite")))]
pub(crate) fn prepare_without_database(folder: &Path) -> Result<(), Problem> {
    let _lock = state_files::lock_folder(folder)?;
    // The database may hold revocations that the log has lost.
    if folder.join(DATABASE_FILE).exists() {
        let message =
            format!("This relay was built without SQLite, and cannot read {}.", folder.join(DATABASE_FILE).display());
        let hint = "Enable the cargo feature `sqlite`, or run `framewire-relay recover` and then move that file away.";
        return Err(Problem::new(code::FILE_ERROR, message, hint));
    }
    if salvage(folder)?.is_intact {
        return Ok(());
    }
    if may_have_had_revocations(folder, false) || folder.join(FILE).exists() {
        let message =
            format!("{} is missing or damaged, so revoked tokens would work again.", folder.join(FILE).display());
        let hint = "Restore it from a backup, or run `framewire-relay recover` with this --state-dir.";
        return Err(Problem::new(code::FILE_ERROR, message, hint));
    }
    rewrite(folder, &Rules::default())
}

fn line(change: &RuleChange) -> String {
    serde_json::to_string(change).unwrap_or_default() + "\n"
}

/// Replaces the log. The caller holds the folder's lock.
pub(crate) fn rewrite(folder: &Path, rules: &Rules) -> Result<(), Problem> {
    let lines: String = rules.changes().map(|change| line(&change)).collect();
    let path = folder.join(FILE);
    state_files::write_privately(&path, &format!("{HEADER}{lines}{}", " ".repeat(PADDING_BYTES)))
        .map_err(|error| unusable(&path, error))
}

/// Returns once the change is durable. The caller holds the folder's lock, and has found the log intact.
pub(crate) fn append(folder: &Path, change: &RuleChange) -> Result<(), Problem> {
    let path = folder.join(FILE);
    let append = || {
        let mut file = File::options().read(true).write(true).open(&path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let Contents { end, length, .. } = parse(&bytes);
        let line = line(change);
        file.seek(SeekFrom::Start(end as u64))?;
        file.write_all(line.as_bytes())?;
        file.sync_data()?;
        let missing = (end + line.len() + PADDING_BYTES).saturating_sub(length.max(end + line.len()));
        file.seek(SeekFrom::End(0))?;
        if let Err(error) = file.write_all(&vec![b' '; missing]) {
            tracing::debug!("the padding of {} was not restored: {error}", path.display());
        }
        io::Result::Ok(())
    };
    append().map_err(|error| unusable(&path, error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{Revoked, Target};

    #[test]
    fn without_a_database_a_relay_keeps_its_revocations_or_does_not_start() {
        let state = tempfile::tempdir().unwrap();
        let folder = state.path();
        prepare_without_database(folder).unwrap();
        keys::Keys::open(folder).unwrap();
        append(folder, &RuleChange::Revoke(Revoked::Token("a".into()))).unwrap();
        prepare_without_database(folder).unwrap();
        assert_eq!(read(folder).unwrap().revoked.len(), 1);
        fs::write(folder.join(DATABASE_FILE), "").unwrap();
        assert!(prepare_without_database(folder).is_err());
        fs::remove_file(folder.join(DATABASE_FILE)).unwrap();

        fs::write(folder.join(FILE), "damaged").unwrap();
        assert!(prepare_without_database(folder).is_err());
        fs::remove_file(folder.join(FILE)).unwrap();
        for evidence in [CHANGES_MARKER, DATABASE_FILE] {
            fs::write(folder.join(evidence), "").unwrap();
            assert!(prepare_without_database(folder).is_err(), "{evidence}");
            fs::remove_file(folder.join(evidence)).unwrap();
        }
    }

    #[test]
    fn a_line_that_a_crash_cut_off_is_overwritten_and_other_damage_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE);
        fs::write(&path, format!("{HEADER}{{\"pause\":\"relay\"}}\n{{\"revoke\":{{\"holder\":\"someone with a long"))
            .unwrap();
        append(folder.path(), &RuleChange::Revoke(Revoked::Token("a".into()))).unwrap();
        let rules = read(folder.path()).unwrap();
        assert_eq!((rules.paused, rules.revoked), ([Target::Relay].into(), [Revoked::Token("a".into())].into()));

        fs::write(&path, fs::read_to_string(&path).unwrap().replace("pause", "p\0use")).unwrap();
        assert!(read(folder.path()).is_err());
        assert_eq!(salvage(folder.path()).unwrap().changes.len(), 1);
    }
}
