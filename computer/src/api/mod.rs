//! A supervisor's operations in JSON, as `framewire computer` and the HTTP API give them.

mod http;
mod metrics;
mod request;

pub use self::http::serve_http;
#[doc(hidden)]
pub use self::request::{Request, handle};
