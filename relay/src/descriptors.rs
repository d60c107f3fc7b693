//! The process's limit on open files, of which each TCP connection takes one.

use crate::admission::MAX_CONNECTIONS;

/// Reserved for the operator's commands, the database and the recordings: a quarter of the limit, within these bounds.
const RESERVE: std::ops::RangeInclusive<usize> = 64..=4096;

/// Raises the soft limit, which in a shell is 1,024 on Linux and 256 on macOS.
pub(crate) fn raise_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        // macOS refuses more than 10,240.
        for wanted in [10_240, 2 * MAX_CONNECTIONS as u64 + 1024] {
            let raised = wanted.min(limit.maximum.unwrap_or(wanted));
            if limit.current.is_some_and(|current| current < raised)
                && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), ..limit })
            {
                tracing::debug!("the limit on open files stays below {raised}: {error}");
            }
        }
    }
}

/// How many TCP connections may be open at once.
pub(crate) fn max_tcp_connections() -> usize {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let limit = None::<u64>;
    let limit = limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    let reserve = (limit / 4).clamp(*RESERVE.start(), *RESERVE.end());
    limit.saturating_sub(reserve).clamp(8, 2 * MAX_CONNECTIONS)
}
