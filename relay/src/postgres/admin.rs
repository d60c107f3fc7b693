//! The operator's commands on a cluster.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{LONG_TIMEOUT, Postgres, cluster::MEMBERS, reports::Snapshot, rules, schema, session::Session};
use crate::{
    Keys, Problem,
    admin::Request,
    admin_store::{AdminStore, BATCH_ROWS, SECRETS_TABLE, TableSink},
    background::block_on,
    cluster::{Member, PeerDialer, PeerMessage},
    code,
    keys::TOKEN_KEY_FILE,
    recording::RecordingIndex,
    reports::Reports,
    rules::{Recorded, RuleChange, Rules},
    secrets::Secrets,
    serve_info::ServeInfo,
    store::{Store, TABLES},
};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// They describe this database, and are not copied.
const OWN_FACTS: &str = "('schema_version', 'rules_version')";

async fn ask(dialer: &PeerDialer, member: &Member, request: Request) -> Result<Value, Problem> {
    let mut connection = dialer.dial(member, "").await?;
    PeerMessage::Ask(request).send(connection.sender());
    match tokio::time::timeout(ANSWER_TIMEOUT, PeerMessage::receive(&mut connection)).await {
        Ok(Ok(Some(PeerMessage::Answer(answer)))) => answer.map_err(Into::into),
        _ => Err(Problem::lost(format_args!("the relay at {} did not answer", member.peer_url))),
    }
}

impl Postgres {
    fn has_state(&self) -> Result<bool, Problem> {
        Ok(schema::exists(&self.session)? && self.read(TOKEN_KEY_FILE)?.is_some())
    }

    fn check_state(&self) -> Result<(), Problem> {
        if self.has_state()? { Ok(()) } else { Err(self.never_ran()) }
    }

    fn live_members(&self) -> Result<Vec<Member>, Problem> {
        self.session.query_one(MEMBERS, &[])
    }

    fn snapshot(&self) -> Result<Session, Problem> {
        self.check_state()?;
        self.new_session(LONG_TIMEOUT).into_transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }
}

impl AdminStore for Postgres {
    /// Its URL is that of a running relay, if there is one.
    fn serve_info(&self) -> Result<Option<ServeInfo>, Problem> {
        let Some(mut info) = (if self.has_state()? { ServeInfo::read(self)? } else { None }) else { return Ok(None) };
        let members = self.live_members()?;
        if let Some(first) = members.first().filter(|_| members.iter().all(|member| member.url != info.url)) {
            info.url.clone_from(&first.url);
        }
        Ok(Some(info))
    }

    fn never_ran(&self) -> Problem {
        let message = format!("No relay has run with its state in this database of {}.", self.target.name);
        Problem::invalid(message, "Start `framewire-relay serve` with this --database first.")
    }

    fn not_running(&self) -> Problem {
        let message = format!("No relay of {} is running and reaches it.", self.target.name);
        Problem::new(code::RELAY_UNREACHABLE, message, "Start one with `framewire-relay serve`.")
    }

    fn open_keys(&self) -> Result<Keys, Problem> {
        self.check_state()?;
        Keys::load(self)
    }

    fn known_rules(&self) -> Result<Rules, Problem> {
        self.check_state()?;
        Ok(self.load_rules()?.rules)
    }

    fn record(&self, change: RuleChange) -> Result<Recorded, Problem> {
        let before = self.known_rules()?;
        rules::record(&self.session, &change)?;
        let mut after = before.clone();
        after.apply(change);
        Ok(Recorded { before, after })
    }

    fn reports(&self) -> Result<Box<dyn Reports>, Problem> {
        Ok(Box::new(Snapshot(self.snapshot()?)))
    }

    fn existing_index(&self) -> Result<Box<dyn RecordingIndex>, Problem> {
        self.check_state()?;
        self.open_index()
    }

    fn ask_relays(&self, request: Request) -> Result<Vec<Result<Value, Problem>>, Problem> {
        let mut members = self.members.lock().clone();
        if members.is_empty() {
            self.check_state()?;
            members = self.live_members()?;
        }
        let dialer = self.dialer()?;
        block_on(async { Ok(join_all(members.iter().map(|member| ask(dialer, member, request))).await) })
    }

    fn export(&self, sink: TableSink<'_>) -> Result<(), Problem> {
        let session = self.snapshot()?;
        for table in TABLES.into_iter().chain([SECRETS_TABLE]) {
            let only = if table == "facts" { format!("WHERE name NOT IN {OWN_FACTS}") } else { String::new() };
            session.run_batch(&format!("DECLARE {table}_rows CURSOR FOR SELECT to_jsonb(t) FROM {table} t {only}"))?;
            loop {
                let rows = session.query(&format!("FETCH {BATCH_ROWS} FROM {table}_rows"), &[])?;
                if rows.is_empty() {
                    break;
                }
                sink(table, rows)?;
            }
        }
        Ok(())
    }

    fn import(&self, source: &dyn AdminStore) -> Result<u64, Problem> {
        schema::migrate(&self.session)?;
        // A relay that starts meanwhile waits for the keys.
        let session = self.new_session(LONG_TIMEOUT).into_transaction("BEGIN; LOCK TABLE secrets IN EXCLUSIVE MODE")?;
        if session.query_one("SELECT to_jsonb(EXISTS (SELECT FROM secrets))", &[])? {
            let message =
                format!("This database of {} already holds a relay's state. Nothing was changed.", self.target.name);
            return Err(Problem::invalid(message, "Give an empty database."));
        }
        session.run(&format!("DELETE FROM facts WHERE name NOT IN {OWN_FACTS}"), &[])?;
        let mut count = 0;
        source.export(&mut |table, rows| {
            count += rows.len() as u64;
            let statement =
                format!("INSERT INTO {table} SELECT * FROM jsonb_populate_recordset(NULL::{table}, $1::jsonb)");
            session.run(&statement, &[json!(rows)])
        })?;
        let last_id = "SELECT setval(pg_get_serial_sequence('audit', 'id'), max(id)) FROM audit";
        session.run_batch(&format!("{last_id}; {}; COMMIT", rules::RAISE_VERSION))?;
        Ok(count)
    }
}
