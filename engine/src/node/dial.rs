//! How a node joins its relay, and joins it again.

use framewire_protocol::Role;
use framewire_transport::{Connection, Dialer};

use super::options::NodeOptions;
use crate::{Link, Problem, backoff::Backoff};

pub(super) async fn join(link: &Link, options: &NodeOptions) -> Result<Connection, Problem> {
    let connection = match &options.local_relay {
        Some(connect) => connect(),
        // Boxed, since a handshake's state is large and a caller may be one of thousands.
        None => Box::pin(Dialer { ca_file: options.ca_file.clone() }.dial(link, Role::Node)).await?,
    };
    let labelled = options.label.as_ref().map(|label| link.clone().with_option("label", label));
    connection.join(labelled.as_ref().unwrap_or(link), Role::Node, Some(options.highest_preset)).await
}

/// Retries until the node has joined or the problem is permanent. `report` is called whenever the problem changes.
pub(super) async fn reconnect(
    mut problem: Problem,
    link: &Link,
    options: &NodeOptions,
    report: impl Fn(Problem),
) -> Result<Connection, Problem> {
    let mut backoff = Backoff::default();
    let mut reported = None;
    while !problem.is_permanent() {
        if reported.as_ref() != Some(&problem) {
            reported = Some(problem.clone());
            report(problem);
        }
        tokio::time::sleep(backoff.next()).await;
        match join(link, options).await {
            Ok(connection) => return Ok(connection),
            Err(next) => problem = next,
        }
    }
    Err(problem)
}
