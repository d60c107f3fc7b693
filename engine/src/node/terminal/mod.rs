//! A shell beside the desktop, behind the feature `terminal`.

#[cfg(not(feature = "terminal"))]
mod disabled;
#[cfg(feature = "terminal")]
mod emulator;
mod outlet;
#[cfg(feature = "terminal")]
mod shell;
#[cfg(feature = "terminal")]
mod worker;

#[cfg(not(feature = "terminal"))]
pub(super) use disabled::Terminal;
pub(super) use outlet::Outlet;
#[cfg(feature = "terminal")]
pub(super) use worker::Terminal;
