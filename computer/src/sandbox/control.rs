//! The socket between the supervisor and a guest. Each packet from the guest is a [`Report`], and each to it is a
//! [`Request`]. The guest ends when the socket does. The very first packet is for the keeper, and has the home's lock.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};
use serde::{Deserialize, Serialize};
use tokio::{io::Interest, net::UnixDatagram};

const MAX_PACKET_LENGTH: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// It comes with one end of the node's new connection.
    Connect,
    /// It comes with a stream that has the demonstration. The answer there is nothing once that is stored, or else the cause.
    Demonstration,
    Command {
        number: u64,
        by: String,
        command: String,
        stage: String,
        exit_code: Option<i32>,
        output: String,
    },
    /// The id of whoever has control.
    Holder(Option<u64>),
    /// The bytes in use.
    Disk(u64),
    /// Everything that happened before the request has been reported.
    Flushed,
}

/// The report that the supervisor wants.
#[derive(Clone, Copy)]
pub(crate) enum Request {
    Disk,
    Flush,
}

/// Its bytes, and the descriptor that came with them.
type Packet = (Vec<u8>, Option<OwnedFd>);

pub(super) struct ControlSocket(UnixDatagram);

pub(super) fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

impl ControlSocket {
    pub(super) fn new(socket: OwnedFd) -> io::Result<Self> {
        // Only to wait on it. Unlike datagrams, its packets have an end.
        let socket = std::os::unix::net::UnixDatagram::from(socket);
        socket.set_nonblocking(true)?;
        UnixDatagram::from_std(socket).map(Self)
    }

    /// It blocks while the other end is behind.
    pub(super) fn report(&self, report: &Report, attachment: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if attachment.is_some() {
            ancillary.push(SendAncillaryMessage::ScmRights(attachment.as_slice()));
        }
        let packet = serde_json::to_vec(report)?;
        loop {
            match net::sendmsg(self.0.as_fd(), &[IoSlice::new(&packet)], &mut ancillary, SendFlags::NOSIGNAL) {
                Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&self.0, PollFlags::OUT)], None),
                sent => return Ok(sent.map(drop)?),
            }
        }
    }

    pub(super) fn request(&self, request: Request) {
        _ = net::send(self.0.as_fd(), &[request as u8], SendFlags::NOSIGNAL);
    }

    /// The other end then receives `None`, and can still send.
    pub(super) fn close_for_writing(&self) {
        _ = net::shutdown(self.0.as_fd(), net::Shutdown::Write);
    }

    /// A packet and its attachment, or `None` at the end. It is cancel safe.
    pub(super) async fn receive(&self) -> Option<Packet> {
        let received = self.0.async_io(Interest::READABLE, || receive(self.0.as_fd())).await;
        received.ok().filter(|(packet, _)| !packet.is_empty())
    }
}

pub(super) fn receive(socket: BorrowedFd<'_>) -> io::Result<Packet> {
    let mut packet = vec![0; MAX_PACKET_LENGTH];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let received = net::recvmsg(socket, &mut [IoSliceMut::new(&mut packet)], &mut ancillary, RecvFlags::CMSG_CLOEXEC)?;
    packet.truncate(received.bytes);
    let attachment = ancillary.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Ok((packet, attachment))
}
