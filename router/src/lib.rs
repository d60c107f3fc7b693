//! Routes one node's messages to its viewers and back. Not for direct use: it changes without notice.
//!
//! The router is a state machine without I/O or a clock. The caller passes each event with the time, and then delivers
//! [`Router::drain_messages`]. Each part owns its state, and uses only the parts below it:
//!
//! | Part | State |
//! |---|---|
//! | `channels` | Subscriptions, retained messages and open requests. Payloads are opaque |
//! | `control` | Who holds control, and how much each viewer has sent towards the node |
//! | `lanes` | Video lanes, and each viewer's ack window, preset and bandwidth cap |
//! | `viewers` | Who is connected, and what each link allows |
//! | `node` | Whether the node is connected and responsive |

mod channels;
mod context;
mod control;
mod lanes;
mod lobby;
mod node;
mod report;
mod router;
#[cfg(test)]
mod tests;
mod viewers;

pub use self::{
    context::{AuditEvent, Peer, RECORDER, ViewerId},
    lanes::{Presets, ViewerLimits},
    node::offline,
    report::{NodeReport, ViewerReport},
    router::Router,
    viewers::Access,
};
