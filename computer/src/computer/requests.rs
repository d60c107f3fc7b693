//! Answers what viewers ask on a computer's channels. The relay has checked each channel's scope.

use std::collections::VecDeque;

use framewire_engine::{
    ChannelEvent, NodeChannel, Participant, Problem, Proxy, Role,
    builtin::{self, ComputerCall, ComputerReply, ComputerRequest},
    code,
};
use futures_util::future::{FutureExt, Shared, select_all};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};

use super::{
    Computer,
    command::{Action, Caller, Command, MAX_QUEUED, gone},
};

const MAX_RECENT_REQUESTS: usize = 16;
/// For each channel. Only a viewer that does not ack makes this many wait, and further replies are then dropped.
const MAX_WAITING_REPLIES: usize = 2 * MAX_QUEUED;

fn caller(proxy: &Proxy, from: &Participant, computer: &str) -> Caller {
    // A viewer chooses its own name, and would get around a cap with it.
    let name = proxy.holder_of(from).unwrap_or_else(|| format!("{} of {computer}", from.role.as_str()));
    Caller { name, viewer: Some(from.id) }
}

/// Queues the action at once, so that actions keep their order.
fn submit(
    commands: &mpsc::Sender<Command>,
    action: Result<Action, Problem>,
    caller: Caller,
) -> impl Future<Output = Result<(), Problem>> + use<> {
    let (reply, outcome) = oneshot::channel();
    let busy = |_| Problem::new(code::INPUT_BUSY, "Too many requests wait for this computer.", "Try again later.");
    let queued = action.and_then(|action| commands.try_send(Command { action, caller, reply }).map_err(busy));
    async move {
        queued?;
        outcome.await.unwrap_or_else(|_| Err(gone()))
    }
}

async fn send_reply(channel: NodeChannel, to: Participant, reply: ComputerReply) {
    if reply.id != 0 {
        // A viewer asks again after the node has reconnected.
        _ = channel.send_to(&to, builtin::encode(&reply)).await;
    }
}

fn misplaced() -> Problem {
    Problem::invalid("This call belongs on another channel.", "Send it there.")
}

/// Runs until the proxy has stopped.
pub(super) async fn serve(computer: Computer) {
    let [_, usage, management, history, ..] = computer.proxy.channels() else { return };
    tokio::join!(serve_actions(&computer, [usage, management]), serve_history(&computer, history));
}

/// Answers in turn, since each reply holds a whole history.
async fn serve_history(computer: &Computer, channel: &NodeChannel) {
    while let Ok(event) = channel.next_event().await {
        let ChannelEvent::Message { from, data, .. } = event else { continue };
        let Some(ComputerRequest { id, call }) = builtin::decode(data) else { continue };
        let (problem, commands) = match call {
            ComputerCall::Commands {} => (None, computer.history().await.into_iter().map(Into::into).collect()),
            _ => (Some(misplaced()), Vec::new()),
        };
        send_reply(channel.clone(), from, ComputerReply { id, problem, commands }).await;
    }
}

async fn serve_actions(computer: &Computer, channels: [&NodeChannel; 2]) {
    let Computer { proxy, commands, .. } = computer;
    let mut replies = [JoinSet::new(), JoinSet::new()];
    let mut recent = VecDeque::<((u64, u32), Shared<_>)>::new();
    while let (Ok(event), index, _) = select_all(channels.iter().map(|channel| Box::pin(channel.next_event()))).await {
        let ChannelEvent::Message { from, data, .. } = event else { continue };
        let channel = channels[index].clone();
        let Some(ComputerRequest { id, call }) = builtin::decode(data) else { continue };
        let name = &channel.declaration().name;
        // A watch link wakes nothing. It gets no reply either: by not acking those, it could hold up everyone's.
        if from.role == Role::Viewer && name == builtin::COMPUTER_USE {
            continue;
        }
        let action = match call {
            _ if call.channel() != name => Err(misplaced()),
            ComputerCall::Commands {} => Err(misplaced()),
            ComputerCall::Begin {} => Ok(Action::Begin),
            ComputerCall::End {} => Ok(Action::End),
            ComputerCall::Wake {} => Ok(Action::Wake),
            ComputerCall::Sleep {} => Ok(Action::Sleep),
            ComputerCall::Reset { confirm, is_browser_only } => Ok(Action::Reset { confirm, is_browser_only }),
            ComputerCall::Unknown => {
                Err(Problem::invalid("This call is from a later release.", "Update the supervisor."))
            }
        };
        // A viewer asks again after each reconnection of the node, which a sleep itself causes.
        let key =
            matches!(action, Ok(Action::Sleep | Action::Reset { .. })).then_some((from.id, id)).filter(|_| id != 0);
        let outcome = match recent.iter().find(|(known, _)| Some(*known) == key) {
            Some((_, outcome)) => outcome.clone(),
            None => {
                let outcome = submit(commands, action, caller(proxy, &from, &computer.info().name)).shared();
                recent.extend(key.map(|key| (key, outcome.clone())));
                recent.drain(..recent.len().saturating_sub(MAX_RECENT_REQUESTS));
                outcome
            }
        };
        let replies = &mut replies[index];
        while replies.try_join_next().is_some() {}
        if replies.len() < MAX_WAITING_REPLIES {
            replies.spawn(async move {
                let reply = ComputerReply { id, problem: outcome.await.err(), commands: Vec::new() };
                send_reply(channel, from, reply).await;
            });
        }
    }
}
