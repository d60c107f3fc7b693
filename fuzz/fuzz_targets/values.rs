//! Any file or variable that a user has typed is a value or an error. So is what answers at a DevTools address.

#![no_main]

#[allow(dead_code)]
#[path = "../../capture/src/backends/browser/address.rs"]
mod address;
#[allow(dead_code)]
#[path = "../../transport/src/proxy.rs"]
mod proxy;
#[path = "../../cli/src/attach/replies.rs"]
mod replies;
#[path = "../../cli/src/values.rs"]
mod values;
/// For `address`, in place of the capture crate's private module.
mod error {
    pub(crate) use framewire_protocol::quoted;
}

use framewire_capture::Error;
use framewire_command::{
    decode_text,
    units::{Rate, Time, Volume},
};
use framewire_protocol::{Permissions, PresetName, Scope};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = decode_text(bytes);
    _ = text.parse::<Rate>().map(|rate| rate.to_string());
    _ = text.parse::<Volume>().map(|volume| volume.to_string());
    _ = text.parse::<Time>();
    _ = (text.parse::<Permissions>(), text.parse::<PresetName>(), Scope::parse_list(&text));
    _ = (address::host_of(&text), address::Address::parse(&text), framewire_relay::parse_listen(&text));
    _ = (values::parse_monitors(&text), values::parse_moment(&text), replies::without_replies(bytes));
    _ = address::Address::read_path(bytes);
    let (address, bypassed) = text.split_once('\n').unwrap_or((&text, ""));
    _ = proxy::Proxy::for_host("relay.example", |name| {
        Some(if name == "no_proxy" { bypassed } else { address }.into())
    });
});
