//! Faults and a soak for the optional layers: sound, transfers, computers, demonstrations and the cluster.

pub(crate) mod faults;
mod site;
pub(crate) mod soak;
