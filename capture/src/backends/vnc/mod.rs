//! The screen of a VNC server, such as QEMU's, through the RFB protocol (RFC 6143).

mod address;
mod client;
mod handshake;
mod injector;
pub mod messages;
mod session;
mod wire;
mod zrle;

use std::sync::Arc;

use parking_lot::Mutex;

use self::{address::Address, injector::VncInjector};
use crate::{Error, support::session::SessionSource};

/// Waits until the server has accepted the connection. After that, a lost connection is made again.
pub fn connect(address: &str, password: Option<String>) -> Result<SessionSource, Error> {
    let address = Address::parse(address)?;
    let client = Arc::new(Mutex::new(None));
    let session_client = client.clone();
    let source = SessionSource::start("a VNC server".into(), move |session_state| {
        let Err(error) = session::run(&address, password.as_deref(), session_state, &session_client);
        *session_client.lock() = None;
        error
    })?;
    Ok(source.with_certain_frames().with_input(move |session_state| {
        let client = client.lock().clone().ok_or_else(|| wire::lost("it is not connected"))?;
        Ok(Box::new(VncInjector::new(client, session_state.clone())))
    }))
}
