//! The operator's rules. Each change raises their version, which every relay's heartbeat reads.

use serde_json::{Value, json};

use super::session::Session;
use crate::{
    Problem,
    rules::{Revoked, RuleChange, Target, VersionedRules},
};

/// It follows the clock, so that it also rises after the database has been restored from a backup.
pub(super) const RAISE_VERSION: &str = "UPDATE facts
    SET value = greatest(value + 1, (extract(epoch FROM now()) * 1000)::bigint) WHERE name = 'rules_version'";

pub(super) fn load(session: &Session) -> Result<VersionedRules, Problem> {
    let query = "SELECT jsonb_build_array('version', '', '', NULL, value) FROM facts WHERE name = 'rules_version'
        UNION ALL SELECT jsonb_build_array('limit', scope, name, preset, bandwidth) FROM limits
        UNION ALL SELECT jsonb_build_array('pause', scope, name, NULL, NULL) FROM pauses
        UNION ALL SELECT jsonb_build_array('revocation', kind, name, NULL, NULL) FROM revocations";
    let mut loaded = VersionedRules::default();
    for (table, kind, name, preset, number) in
        session.query::<(String, String, String, Option<String>, Option<u64>)>(query, &[])?
    {
        let preset = preset.and_then(|name| name.parse().ok());
        match table.as_str() {
            "version" => loaded.version = number.unwrap_or(0),
            "limit" => loaded.rules.apply(RuleChange::Limit {
                target: Target::from_parts(&kind, name),
                preset,
                bandwidth: number,
            }),
            "pause" => loaded.rules.apply(RuleChange::Pause(Target::from_parts(&kind, name))),
            _ => loaded.rules.apply(RuleChange::Revoke(Revoked::from_parts(&kind, name))),
        }
    }
    Ok(loaded)
}

pub(super) fn record(session: &Session, change: &RuleChange) -> Result<(), Problem> {
    let values = |(kind, name): (&str, &str)| vec![json!(kind), json!(name)];
    let (statement, values): (_, Vec<Value>) = match change {
        RuleChange::Limit { target, preset, bandwidth } => (
            "INSERT INTO limits VALUES ($1, $2, $3, $4::bigint) ON CONFLICT (scope, name) DO UPDATE
             SET preset = coalesce($3, limits.preset), bandwidth = coalesce($4::bigint, limits.bandwidth)",
            [values(target.parts()), vec![json!(preset), json!(bandwidth)]].concat(),
        ),
        RuleChange::ResetLimit(target) => ("DELETE FROM limits WHERE (scope, name) = ($1, $2)", values(target.parts())),
        RuleChange::Pause(target) => {
            ("INSERT INTO pauses VALUES ($1, $2) ON CONFLICT DO NOTHING", values(target.parts()))
        }
        RuleChange::Resume(Target::Relay) => ("DELETE FROM pauses", Vec::new()),
        RuleChange::Resume(target) => ("DELETE FROM pauses WHERE (scope, name) = ($1, $2)", values(target.parts())),
        RuleChange::Revoke(revoked) => (
            "INSERT INTO revocations SELECT $1, $2, extract(epoch FROM now())
             WHERE NOT EXISTS (SELECT FROM revocations WHERE (kind, name) = ($1, $2))",
            values(revoked.parts()),
        ),
        RuleChange::Unrevoke(revoked) => {
            ("DELETE FROM revocations WHERE (kind, name) = ($1, $2)", values(revoked.parts()))
        }
    };
    session.run(&format!("WITH changed AS ({statement}) {RAISE_VERSION}"), &values)
}
