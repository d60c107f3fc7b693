//! Viewers and nodes that speak the protocol over real QUIC, but neither decode nor capture.

use std::time::Instant;

use framewire_codec::Size;
use framewire_transport::{
    Connection, Dialer, HEARTBEAT, Link, MOST_DEFERRED, Message, Monitor, Problem, Role, SMALL_UPDATE, Update,
};

/// What the engine's viewer decodes with GStreamer, so that they share its lane.
pub const CODECS: u32 = 7;

pub async fn join(link: &str, role: Role) -> Result<Connection, Problem> {
    let link: Link = link.parse()?;
    Dialer::default().dial(&link, role).await?.join(&link, role, None).await
}

/// Watches the first monitor and acks, until the connection ends. Like a real viewer, it acks small updates in fours.
pub async fn watch(mut connection: Connection, preset: &str, mut on_update: impl FnMut(&Update)) -> Problem {
    let (mut is_watching, mut owed, mut last_at) = (false, 0, Instant::now());
    loop {
        let next = tokio::time::timeout(std::time::Duration::from_millis(400), connection.receive());
        let message = if owed > 0 { next.await.ok() } else { Some(next.into_inner().await) };
        let may_wait = match message {
            Some(Err(problem)) => return problem,
            Some(Ok(Message::Monitors { .. })) if !std::mem::replace(&mut is_watching, true) => {
                connection.sender().send(Message::Watch { monitor: 0, preset: preset.into(), codecs: CODECS });
                true
            }
            Some(Ok(Message::Update { update })) if update.is_last_part() => {
                on_update(&update);
                (owed, last_at) = (owed + 1, Instant::now());
                update.data.len() <= SMALL_UPDATE && owed as usize <= MOST_DEFERRED
            }
            other => other.is_some(),
        };
        if !may_wait {
            let (count, deferred) = (std::mem::take(&mut owed), last_at.elapsed().as_micros() as u64);
            connection.sender().send(Message::Ack { monitor: 0, count, held: 0, deferred });
        }
    }
}

/// Plays `updates`, of which the first is a keyframe, on the one lane that the relay opens. Each waits for credit, and
/// for the time that `due` gives for its number; `on_send` is told as it leaves. It goes on until the connection ends.
pub async fn share(
    mut connection: Connection,
    size: Size,
    updates: &[Vec<u8>],
    due: impl Fn(usize) -> Option<Instant>,
    mut on_send: impl FnMut(usize),
) -> Problem {
    let monitors = vec![Monitor::new("", (0, 0), (size.width, size.height))];
    connection.sender().send(Message::Monitors { source: "a recording".into(), monitors });
    let (mut heartbeats, mut lane, mut credit, mut sent) = (tokio::time::interval(HEARTBEAT), 0, 0, 0);
    loop {
        let next = due(sent).filter(|_| sent < updates.len().min(credit));
        tokio::select! {
            message = connection.receive() => match message {
                Ok(Message::Credit { lane: id, updates, .. }) => (lane, credit) = (id, updates as usize),
                Ok(_) => {}
                Err(problem) => return problem,
            },
            _ = heartbeats.tick() => connection.sender().send(Message::Heartbeat { round_trip: 0 }),
            Some(()) = async { tokio::time::sleep_until(next?.into()).await; Some(()) } => {
                on_send(sent);
                let (flags, data) = (if sent == 0 { Update::KEY } else { 0 }, updates[sent].clone().into());
                Update { lane, monitor: 0, flags, age: 0, data }.into_parts().for_each(|part| connection.sender().send(part));
                sent += 1;
            }
        }
    }
}
