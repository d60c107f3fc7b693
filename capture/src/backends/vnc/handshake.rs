//! Agrees on a version of RFB, authenticates, and learns the screen's size.

use std::io::{self, Read, Write};

use des::{
    Des,
    cipher::{BlockEncrypt, KeyInit},
};
use framewire_codec::Size;

use super::wire::ReadFields;
use crate::Error;

const NO_AUTHENTICATION: u8 = 1;
const VNC_AUTHENTICATION: u8 = 2;
/// Other viewers of the server stay connected.
const SHARED: u8 = 1;
const PIXEL_FORMAT_LENGTH: u64 = 16;
const PASSWORD_HINT: &str = "Give it with --vnc-password-file or FRAMEWIRE_VNC_PASSWORD.";

pub(super) struct ServerInfo {
    pub(super) size: Size,
    pub(super) name: String,
}

pub(super) enum HandshakeError {
    Io(io::Error),
    Refused(Error),
}

impl From<io::Error> for HandshakeError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

fn refused<T>(message: impl Into<String>, hint: &str) -> Result<T, HandshakeError> {
    Err(HandshakeError::Refused(Error::new(message, hint)))
}

pub(super) fn run(stream: &mut (impl Read + Write), password: Option<&str>) -> Result<ServerInfo, HandshakeError> {
    let Some(minor) = minor_version(stream.array()?) else {
        return refused("What answers at that address is not a VNC server.", "Check the port: VNC's is usually 5900.");
    };
    stream.write_all(format!("RFB 003.{minor:03}\n").as_bytes())?;
    let method = choose_method(stream, minor, password.is_some())?;
    if method == VNC_AUTHENTICATION {
        let Some(password) = password else { return refused("The VNC server needs a password.", PASSWORD_HINT) };
        let challenge = stream.array()?;
        stream.write_all(&response(challenge, password))?;
    }
    if (method == VNC_AUTHENTICATION || minor == 8) && stream.u32()? != 0 {
        let reason = if minor == 8 { stream.text().unwrap_or_default() } else { String::new() };
        let reason = if reason.is_empty() { reason } else { format!(": {}", reason.trim_end_matches('.')) };
        return refused(format!("The VNC server refused the password{reason}."), PASSWORD_HINT);
    }
    stream.write_all(&[SHARED])?;
    let size = Size::new(stream.u16()?.into(), stream.u16()?.into());
    stream.discard(PIXEL_FORMAT_LENGTH)?;
    Ok(ServerInfo { size, name: stream.text()? })
}

/// The minor version to speak. macOS announces 3.889, and RealVNC 4 or 5.
fn minor_version(greeting: [u8; 12]) -> Option<u32> {
    let (major, minor) = str::from_utf8(&greeting).ok()?.strip_prefix("RFB ")?.trim_end().split_once('.')?;
    Some(match (major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?) {
        (4.., _) | (3, 8..) => 8,
        (3, 7) => 7,
        _ => 3,
    })
}

fn choose_method(stream: &mut (impl Read + Write), minor: u32, has_password: bool) -> Result<u8, HandshakeError> {
    let offered = if minor == 3 {
        Vec::from_iter(u8::try_from(stream.u32()?).ok().filter(|&method| method != 0))
    } else {
        let count = stream.u8()?;
        stream.vector(count.into())?
    };
    if offered.is_empty() {
        let message = format!("The VNC server refused the connection: {}.", stream.text()?.trim_end_matches('.'));
        return refused(message, "After several wrong passwords, a server makes its clients wait.");
    }
    // Some servers give full control only for the password.
    let preferred =
        if has_password { [VNC_AUTHENTICATION, NO_AUTHENTICATION] } else { [NO_AUTHENTICATION, VNC_AUTHENTICATION] };
    let Some(method) = preferred.into_iter().find(|method| offered.contains(method)) else {
        return refused(
            format!("The VNC server offers only security types that framewire lacks: {offered:?}."),
            "Enable plain VNC password authentication. On a Mac, that is \"VNC viewers may control screen with password\".",
        );
    };
    if minor != 3 {
        stream.write_all(&[method])?;
    }
    Ok(method)
}

/// The key is the password's first eight bytes, with the bits of each reversed.
fn response(mut challenge: [u8; 16], password: &str) -> [u8; 16] {
    let key: [u8; 8] =
        std::array::from_fn(|index| password.as_bytes().get(index).map_or(0, |byte| byte.reverse_bits()));
    let cipher = Des::new(&key.into());
    for block in challenge.as_chunks_mut::<8>().0 {
        cipher.encrypt_block(block.into());
    }
    challenge
}
