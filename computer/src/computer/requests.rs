//! Answers what viewers ask on a computer's channels. The relay has checked each channel's scope.

use std::collections::VecDeque;

use framewire_engine::{
    ChannelEvent, NodeChannel, Participant, Problem, Proxy, Role,
    builtin::{self, ComputerCall, ComputerReply, ComputerRequest},
    code,
};
use futures_util::future::{FutureExt, Shared, select_all};
use tokio::sync::{mpsc, oneshot};

use super::{
    Computer,
    command::{Action, Caller, Command, gone},
    state::asleep,
};

const MAX_RECENT_REQUESTS: usize = 16;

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

/// Runs until the proxy has stopped.
pub(super) async fn serve(computer: Computer) {
    let Computer { proxy, commands, .. } = &computer;
    let channels = &proxy.channels()[1..builtin::computer_channels().len()];
    let mut recent = VecDeque::<((u64, u32), Shared<_>)>::new();
    while let (Ok(event), index, _) = select_all(channels.iter().map(|channel| Box::pin(channel.next_event()))).await {
        let ChannelEvent::Message { from, data, .. } = event else { continue };
        let channel = channels[index].clone();
        let Some(ComputerRequest { id, call }) = builtin::decode(data) else { continue };
        let info = computer.info();
        let is_awake = info.state == builtin::ComputerState::Awake;
        let action = match call {
            _ if call.channel() != channel.declaration().name => {
                Err(Problem::invalid("This call belongs on another channel.", "Send it there."))
            }
            ComputerCall::Commands {} => {
                // Answered in turn, since each reply holds a whole history.
                let commands = computer.history().await.into_iter().map(Into::into).collect();
                send_reply(channel, from, ComputerReply { id, problem: None, commands }).await;
                continue;
            }
            // A watch link sees a computer that is awake, and does not wake it.
            ComputerCall::Begin {} | ComputerCall::End {} if from.role == Role::Viewer => {
                let problem = (!is_awake).then(|| asleep(&info.name));
                send_reply(channel, from, ComputerReply { id, problem, commands: Vec::new() }).await;
                continue;
            }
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
                let outcome = submit(commands, action, caller(proxy, &from, &info.name)).shared();
                recent.extend(key.map(|key| (key, outcome.clone())));
                recent.drain(..recent.len().saturating_sub(MAX_RECENT_REQUESTS));
                outcome
            }
        };
        tokio::spawn(async move {
            send_reply(channel, from, ComputerReply { id, problem: outcome.await.err(), commands: Vec::new() }).await;
        });
    }
}
