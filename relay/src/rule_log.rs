//! `rules.log`: the operator's limits, pauses and revocations, as a header line and then one [`Order`] a line.
//!
//! It is apart from the database, so that losing or damaging that revives no token. It ends in blank padding, which later
//! orders overwrite, so that an order needs no free space on the disk. The database has a copy of the rules.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use crate::{
    Problem, code,
    rules::{Order, Rules},
    state_files::{self, unusable},
};

const FILE: &str = "rules.log";
const HEADER: &str = "framewire rules 1\n";
/// Room for about a thousand orders.
const PADDING: usize = 64 << 10;

/// What is left of a log, even if it is damaged.
pub(crate) struct Contents {
    pub(crate) orders: Vec<Order>,
    /// It is there, with its header, and every line can be read.
    pub(crate) is_whole: bool,
    /// Where the next order goes.
    end: usize,
    length: usize,
}

fn parse(bytes: &[u8]) -> Contents {
    // A line without its line break was cut off by a crash, and so was never confirmed.
    let end = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    let body = bytes[..end].strip_prefix(HEADER.as_bytes());
    let mut contents = Contents { orders: Vec::new(), is_whole: body.is_some(), end, length: bytes.len() };
    for line in body.unwrap_or(&bytes[..end]).split_inclusive(|&byte| byte == b'\n') {
        match serde_json::from_slice(line) {
            Ok(order) => contents.orders.push(order),
            Err(_) => contents.is_whole = false,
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
    if !contents.is_whole {
        let message = format!("{} is missing or damaged.", folder.join(FILE).display());
        return Err(Problem::new(code::FILE_ERROR, message, "Restart the relay, which restores it from the database."));
    }
    let mut rules = Rules::default();
    for order in contents.orders {
        rules.apply(order);
    }
    Ok(rules)
}

pub(crate) fn read(folder: &Path) -> Result<Rules, Problem> {
    rules_of(salvage(folder)?, folder)
}

fn line(order: &Order) -> String {
    serde_json::to_string(order).unwrap_or_default() + "\n"
}

/// Replaces the log. The caller holds the folder's lock.
pub(crate) fn rewrite(folder: &Path, rules: &Rules) -> Result<(), Problem> {
    let lines: String = rules.orders().map(|order| line(&order)).collect();
    let path = folder.join(FILE);
    state_files::replace(&path, &format!("{HEADER}{lines}{}", " ".repeat(PADDING)))
        .map_err(|error| unusable(&path, error))
}

/// Returns once the order is on the disk. The caller holds the folder's lock, and has found the log whole.
pub(crate) fn append(folder: &Path, order: &Order) -> Result<(), Problem> {
    let path = folder.join(FILE);
    let append = || {
        let mut file = File::options().read(true).write(true).open(&path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let Contents { end, length, .. } = parse(&bytes);
        let line = line(order);
        file.seek(SeekFrom::Start(end as u64))?;
        file.write_all(line.as_bytes())?;
        file.sync_data()?;
        let missing = (end + line.len() + PADDING).saturating_sub(length.max(end + line.len()));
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
    fn a_line_that_a_crash_cut_off_is_overwritten_and_other_damage_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE);
        fs::write(&path, format!("{HEADER}{{\"pause\":\"relay\"}}\n{{\"revoke\":{{\"holder\":\"someone with a long"))
            .unwrap();
        append(folder.path(), &Order::Revoke(Revoked::Token("a".into()))).unwrap();
        let rules = read(folder.path()).unwrap();
        assert_eq!((rules.paused, rules.revoked), ([Target::Relay].into(), [Revoked::Token("a".into())].into()));

        fs::write(&path, fs::read_to_string(&path).unwrap().replace("pause", "p\0use")).unwrap();
        assert!(read(folder.path()).is_err());
        assert_eq!(salvage(folder.path()).unwrap().orders.len(), 1);
    }
}
