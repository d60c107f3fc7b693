//! A shell beside the desktop, behind the feature `terminal`.

#[cfg(not(feature = "terminal"))]
mod absent;
#[cfg(feature = "terminal")]
mod console;
#[cfg(feature = "terminal")]
mod emulator;
#[cfg(feature = "terminal")]
mod shell;

#[cfg(not(feature = "terminal"))]
pub(super) use absent::Terminal;
#[cfg(feature = "terminal")]
pub(super) use console::Terminal;
