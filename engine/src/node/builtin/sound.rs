//! Captures the sound while a viewer or the recorder takes it.

use std::{sync::Arc, time::Duration};

use framewire_protocol::builtin;
use tokio::{sync::mpsc, task::spawn_blocking};

use crate::{ChannelEvent, NodeChannel, NodeEvent, Problem, node::shared::Shared, sound::SoundCapture, system_error};

const RETRY_PERIOD: Duration = Duration::from_secs(1);

/// Fails unless a capture starts.
#[cfg(feature = "desktop-tools")]
pub(super) async fn check(shared: &Shared) -> Result<(), Problem> {
    let origin = shared.source.sound.clone();
    let tried = spawn_blocking(move || SoundCapture::start(&origin, drop, drop).map(drop));
    tried.await.map_err(|error| system_error("open the sound", error))?
}

pub(super) async fn run(channel: NodeChannel, shared: Arc<Shared>) {
    let mut reported = None;
    while let Ok(event) = channel.next_event().await {
        if event != ChannelEvent::Subscribed {
            continue;
        }
        let keep_capturing = async {
            loop {
                let problem = capture(&channel, &shared).await;
                if reported.replace(problem.clone()).as_ref() != Some(&problem) {
                    shared.report(NodeEvent::SoundFailed(problem));
                }
                tokio::time::sleep(RETRY_PERIOD).await;
            }
        };
        tokio::select! {
            () = keep_capturing => {}
            () = async { while channel.next_event().await.is_ok_and(|event| event != ChannelEvent::NoSubscribers) {} } => {}
        }
    }
}

/// Returns why it ended. Starting and stopping block, so a thread of the blocking pool owns the capture.
async fn capture(channel: &NodeChannel, shared: &Shared) -> Problem {
    let origin = shared.source.sound.clone();
    let channel = channel.clone();
    let (failures, mut failure) = mpsc::channel(1);
    let (_keep_running, stopped) = std::sync::mpsc::channel::<()>();
    spawn_blocking(move || {
        let report = move |problem| _ = failures.try_send(problem);
        // A packet is dropped while there is no connection.
        let send = move |packet| _ = channel.send_unreliably(builtin::encode(&packet));
        match SoundCapture::start(&origin, send, report.clone()) {
            Ok(_capture) => _ = stopped.recv(),
            Err(problem) => report(problem),
        }
    });
    failure.recv().await.unwrap_or_else(|| system_error("capture the sound", "its thread has ended"))
}
