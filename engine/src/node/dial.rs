//! How a node joins its relay, and joins it again.

use framewire_protocol::Role;
use framewire_transport::{Connection, Dialer, Failover};

use super::options::NodeOptions;
use crate::{Link, Problem, backoff::Backoff, code};

pub(super) fn failover(options: &NodeOptions) -> Failover {
    Failover::new(Dialer { ca_file: options.ca_file.clone() })
}

pub(super) async fn join(link: &Link, options: &NodeOptions, failover: &Failover) -> Result<Connection, Problem> {
    let labelled = options.label.as_ref().map(|label| link.clone().with_option("label", label));
    let (link, highest) = (labelled.as_ref().unwrap_or(link), Some(options.highest_preset));
    match &options.local_relay {
        Some(connect) => connect().join(link, Role::Node, highest).await,
        // Boxed, since a handshake's state is large and a caller may be one of thousands.
        None => Box::pin(failover.join(link, Role::Node, highest)).await,
    }
}

/// Retries until the node has joined or the problem is permanent. `report` is called whenever the problem changes.
pub(super) async fn reconnect(
    mut problem: Problem,
    link: &Link,
    options: &NodeOptions,
    failover: &Failover,
    report: impl Fn(Problem),
) -> Result<Connection, Problem> {
    let mut backoff = Backoff::default();
    let mut reported = None;
    while !problem.is_permanent() {
        let has_moved = problem.code() == code::MOVED;
        if reported.as_ref() != Some(&problem) {
            reported = Some(problem.clone());
            report(problem);
        }
        if !has_moved {
            tokio::time::sleep(backoff.next()).await;
        }
        match join(link, options, failover).await {
            Ok(connection) => return Ok(connection),
            Err(next) => problem = next,
        }
    }
    Err(problem)
}
