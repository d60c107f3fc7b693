//! `relay.db`: the SQLite implementation of the storage traits, and a second copy of the operator's rules.

mod audit;
mod clock;
#[cfg(feature = "cli")]
mod copy;
mod database;
mod rebuild;
mod recordings;
pub(crate) mod recovery;
mod reports;
mod rules;
mod schema;
mod usage;

pub(crate) use self::database::Database;
#[cfg(feature = "cli")]
pub(crate) use self::rebuild::DatabaseHealth;
