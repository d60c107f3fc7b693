//! Messages, tokens and links, as `docs/protocol.md` gives them.

use std::time::Duration;

use aws_lc_rs::signature::Ed25519KeyPair;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::BytesMut;
use framewire_protocol::*;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

fn framed(messages: &[Message]) -> Vec<u8> {
    let mut bytes = BytesMut::new();
    for message in messages.iter() {
        append_frame(message, &mut bytes);
    }
    bytes.into()
}

fn parse(bytes: &[u8], piece: usize) -> Result<Vec<Message>, Problem> {
    let mut deframer = Deframer::default();
    let mut messages = Vec::new();
    for piece in bytes.chunks(piece) {
        deframer.push(piece);
        while let Some(message) = deframer.pop()? {
            messages.push(message);
        }
    }
    Ok(messages)
}

#[test]
fn the_bytes_are_those_of_the_specification() {
    let mut monitor = Monitor::new("é", (-2, 3), (300, 4));
    monitor.id = 1;
    monitor.primary = true;
    let cases: [(Message, &[u8]); 5] = [
        (
            Message::Input {
                id: 7,
                inputs: vec![
                    Input::Scroll { right: 0, down: -1 },
                    Input::Button { button: Button::Right, is_down: true },
                ],
                from: 0,
            },
            &[12, 22, 7, 2, 3, 3, 0, 1, 3, 2, 3, 1, 0],
        ),
        (Message::ControlRequest { request: ControlRequest::HandOver(9), from: None }, &[4, 21, 6, 9, 0]),
        (Message::Ack { monitor: 2, count: 300, held: 9, deferred: 1 }, &[6, 7, 2, 0xAC, 2, 9, 1]),
        (
            Message::Hello {
                version: 1,
                role: Role::Node,
                node: "a".into(),
                token: "t".into(),
                preset: String::new(),
                name: String::new(),
            },
            &[9, 1, 1, 3, 1, b'a', 1, b't', 0, 0],
        ),
        (
            Message::Monitors { source: String::new(), monitors: vec![monitor] },
            &[15, 4, 0, 1, 11, 1, 2, 0xC3, 0xA9, 3, 6, 0xAC, 2, 4, 100, 1],
        ),
    ];
    for (message, bytes) in cases {
        assert_eq!(framed(std::slice::from_ref(&message)), bytes);
        assert_eq!(parse(bytes, 1).unwrap(), [message]);
    }
}

#[test]
fn kinds_and_fields_from_other_releases_are_tolerated() {
    let unknown_kind = [3, 200, 1, 2];
    let extra_fields = [5, 6, 9, 1, 2, 3];
    let missing_field = [3, 7, 2, 1];
    let messages = parse(&[&unknown_kind[..], &extra_fields, &missing_field].concat(), 99).unwrap();
    assert_eq!(
        messages,
        [Message::Unwatch { monitor: 9 }, Message::Ack { monitor: 2, count: 1, held: 0, deferred: 0 }]
    );
}

#[test]
fn lengths_are_refused_before_their_bytes_come() {
    let faults: [(&[u8], &str); 6] = [
        (&[0x81, 0x80, 0x20], "524289 bytes"),
        (&[0], "0 bytes"),
        (&[0xFF; 10], "too large"),
        (&[3, 2, 100, b'a'], "longer than its message"),
        (&[4, 4, 0, 0xFF, 0x7F], "list is too long"),
        (&[6, 13, 2, 2, 0, 0, 0], "pointer shape"),
    ];
    for (bytes, cause) in faults {
        assert!(parse(bytes, 1).unwrap_err().message().contains(cause), "{cause}");
    }
}

#[test]
fn a_large_update_spans_messages_that_each_fit() {
    let data: Vec<u8> = (0..70_000u32).map(|index| (index % 251) as u8).collect();
    let update =
        Update { lane: u32::MAX, monitor: u32::MAX, flags: Update::KEY, age: u32::MAX, data: data.clone().into() };
    let parts = parse(&framed(&update.into_parts().collect::<Vec<_>>()), 4096).unwrap();
    let parts: Vec<_> = parts
        .into_iter()
        .filter_map(|part| if let Message::Update { update } = part { Some(update) } else { None })
        .collect();
    assert_eq!(parts.iter().map(Update::is_last_part).collect::<Vec<_>>(), [false, false, true]);
    assert_eq!(parts.iter().flat_map(|part| part.data.to_vec()).collect::<Vec<_>>(), data);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default() })]

    #[test]
    fn whatever_parses_is_written_and_read_back_the_same(kind in 0..45u8, body in vec(prop_oneof![0..4u8, any::<u8>()], 0..30), piece in 1..9usize) {
        if let Ok(messages) = parse(&[&[body.len() as u8 + 1, kind], &body[..]].concat(), 99) {
            prop_assert_eq!(parse(&framed(&messages), piece).unwrap(), messages);
        }
    }
}

#[test]
fn a_token_is_a_plain_jwt_with_one_algorithm() {
    let pair = Ed25519KeyPair::generate().unwrap();
    let key = TokenKey::from_pkcs8(pair.to_pkcs8().unwrap().as_ref()).unwrap();
    let minted = |algorithm: &str, sign: bool| {
        let parts = [
            &format!(r#"{{"typ":"JWT","alg":"{algorithm}"}}"#),
            r#"{"exp":100,"role":"agent","node":"a","jti":"1","later":[]}"#,
        ];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
        format!("{signed}.{}", if sign { URL_SAFE_NO_PAD.encode(pair.sign(signed.as_bytes())) } else { String::new() })
    };
    let outcome = |token: &str, role, now| {
        key.admit(token, |claims| claims.opens("a", ""), role, now)
            .map(|claims| claims.id)
            .map_err(|problem| problem.code().to_owned())
    };
    assert_eq!(outcome(&minted("EdDSA", true), Role::Viewer, 99), Ok("1".into()));
    assert_eq!(outcome(&minted("EdDSA", true), Role::Agent, 100), Err(code::TOKEN_EXPIRED.into()));
    for token in [minted("none", false), minted("HS256", true), minted("EdDSA", false), String::new()] {
        assert_eq!(outcome(&token, Role::Viewer, 0), Err(code::TOKEN_INVALID.into()));
    }
    let claims = Claims::new("a", Role::Node, "Zoë \"z\"", Duration::MAX);
    assert_eq!(key.admit(&key.sign(&claims).unwrap(), |_| true, Role::Node, unix_now()), Ok(claims));
    assert!(key.sign(&Claims::new("a", Role::Node, &"x".repeat(4000), Duration::ZERO)).is_err());
}

#[test]
fn a_token_opens_its_node_or_its_group_and_hands_on_no_more_than_it_has() {
    let node = Claims { group: "lab".into(), ..Claims::new("a", Role::Node, "ops", Duration::from_secs(100)) };
    let group = Claims { group: "lab".into(), ..Claims::new("", Role::Viewer, "", Duration::MAX) };
    assert!(node.opens("a", "") && !node.opens("b", "lab"));
    assert!(group.opens("b", "lab") && !group.opens("b", "office") && !group.opens("b", ""));
    assert!(!Claims { group: String::new(), ..group.clone() }.opens("b", ""));
    assert!(!Claims { role: Role::Node, ..group }.opens("b", "lab"));

    let link = node.derived(
        &framewire_protocol::LinkSeries {
            id: "s".into(),
            role: Role::Viewer,
            scopes: Vec::new(),
            needs_admission: false,
        },
        Default::default(),
        Duration::MAX,
    );
    assert!(link.expires == node.expires && link.ids().any(|id| id == node.id) && !link.opens("b", "lab"));
    let renewed = node.renewed(node.expires);
    assert_eq!((renewed.id, renewed.expires), (node.id, node.expires + 100));
}

#[test]
fn a_link_keeps_its_options_and_never_shows_its_token_by_accident() {
    let link: Link = "https://[::1]:7420/base/n/desk-1/#token=SECRET&ui=none&monitor=DP%201".parse().unwrap();
    assert_eq!((link.node(), link.option("monitor"), link.option("token")), ("desk-1", Some("DP 1"), None));
    assert_eq!(link.to_string().parse::<Link>().unwrap(), link);
    assert!(!format!("{link:?}").contains("SECRET"));
    let faults = [
        ("relay:7420/n/a#token=SECRET", "http"),
        ("https://relay:99999/n/a#token=SECRET", "port"),
        ("https://relay/#token=SECRET", "no node"),
        ("https://relay/n/a?token=SECRET", "#token="),
        ("https://relay/n/a#token=SECRET&pin=abc", "pin"),
    ];
    for (text, cause) in faults {
        let problem = text.parse::<Link>().unwrap_err();
        assert!(problem.message().contains(cause) && !format!("{problem:?}").contains("SECRET"), "{problem}");
    }
}
