//! Passes the holder's file requests to a thread, one at a time, and audits the transfers.

use std::{path::Path, sync::Arc, thread, time::Duration};

use framewire_protocol::{
    Channel, TokenBucket,
    builtin::{self, FileAnswer, FileReply, FileRequest},
};
use tokio::{sync::oneshot, time::Instant};

use super::file_server::{self, Call, Served};
use crate::{
    ChannelEvent, NodeChannel, Participant, Problem, Role, code,
    node::{control::ControlHandle, tasks::SharedFolder},
    system_error,
};

pub(super) fn open(folder: &Path) -> Result<Arc<SharedFolder>, Problem> {
    SharedFolder::open(folder).map(Arc::new)
}

fn check_sender(from: &Participant, control: &ControlHandle) -> Result<(), Problem> {
    // An agent's reads and writes are tasks, which every viewer is shown.
    if from.role != Role::Controller {
        return Err(Problem::new(code::NOT_ALLOWED, "Only a person transfers files.", "An agent has the file tools."));
    }
    control
        .hold_of(from)
        .map(drop)
        .ok_or_else(|| Problem::new(code::NOT_IN_CONTROL, "Control has ended.", "Take it again."))
}

pub(super) async fn run(channel: NodeChannel, control: ControlHandle, folder: Arc<SharedFolder>) {
    let (calls, inbox) = crossbeam_channel::bounded(1);
    let mut unstarted = Some((folder, inbox));
    // Transfers keep well within the relay's limit, so that none is missing from the audit log.
    let mut audit_limit = TokenBucket::per_period(Channel::MAX_AUDIT_ENTRIES_PER_MINUTE / 2, Duration::from_secs(60));
    let start = Instant::now();
    while let Ok(event) = channel.next_event().await {
        let ChannelEvent::Message { from, data } = event else { continue };
        let Some(FileRequest { id, step }) = builtin::decode(data) else { continue };
        if let Some((folder, inbox)) = unstarted.take() {
            // If this fails, so does each call.
            _ = thread::Builder::new().name("fw-files".into()).spawn(move || file_server::serve(&folder, &inbox));
        }
        if let Some(time) = audit_limit.debt_paid_at(start.elapsed()) {
            tokio::time::sleep_until(start + time).await;
        }
        let served = async {
            check_sender(&from, &control)?;
            let (reply, served) = oneshot::channel();
            _ = calls.try_send(Call { viewer: from.clone(), step, reply });
            let Served { answer, audit } = served.await.map_err(|error| system_error("transfer a file", error))??;
            if let Some((action, detail)) = audit {
                channel.audit(&from, action, &detail)?;
                audit_limit.take(1.0, start.elapsed());
            }
            Ok(answer)
        };
        let answer = served.await.unwrap_or_else(|problem| FileAnswer::Failed { problem });
        // A viewer that has left asks again when it is back.
        _ = channel.send_to(&from, builtin::encode(&FileReply { id, answer })).await;
    }
}
