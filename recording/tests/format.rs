//! The `.fwr` file, as `docs/recording.md` gives it: whole, cut off and damaged.

use std::io::Cursor;

use framewire_protocol::*;
use framewire_recording::*;

fn update(number: u32) -> Message {
    let data = format!("update {number} FWRb").into();
    Message::Update { update: Update { lane: 0, monitor: 0, flags: 0, age: 0, data } }
}

fn block(flags: u8, until: u32, messages: &[Message]) -> Vec<u8> {
    let mut block = Block::new(flags, until);
    for message in messages {
        block.push(until, message);
    }
    block.to_bytes()
}

fn title() -> Title {
    Title { node: "desk".into(), label: "é".into(), started: 300, preset: "native".into() }
}

/// The opening, and a block for each of nine seconds. It restarts at 0 and at 5.
fn parts() -> Vec<Vec<u8>> {
    let monitors = Message::Monitors { source: "x11".into(), monitors: vec![Monitor::default()] };
    let mut state = ControlState::default();
    state.holder = Some(Participant::new(4, "bot".into(), Role::Agent));
    let problem = Problem::new(code::DISK_FULL, "The disk was full.", "");
    vec![
        title().opening(),
        block(flag::RESTART | flag::NOTES, 0, std::slice::from_ref(&monitors)),
        block(flag::READY, 1000, &[update(1)]),
        block(flag::ACTIVE, 2000, &[update(2)]),
        block(flag::NOTES, 3000, &[Message::Control { state }]),
        block(flag::NOTES, 4000, &[Message::Problem { problem, fatal: false }]),
        block(flag::RESTART | flag::NOTES, 5000, &[monitors, Message::Control { state: ControlState::default() }]),
        block(flag::READY, 6000, &[update(6)]),
        block(flag::ACTIVE, 7000, &[update(7)]),
        block(flag::END, 8000, &[]),
    ]
}

fn open(bytes: &[u8]) -> Result<Reader<Cursor<&[u8]>>, Problem> {
    Reader::new(Cursor::new(bytes), "a.fwr")
}

fn entries(bytes: &[u8]) -> Vec<(u32, Message)> {
    Entries(open(bytes).unwrap().piece(0).unwrap().entries).collect()
}

#[test]
fn the_bytes_are_those_of_the_specification() {
    let head = b"FWRb\x04\xE8\x03\0\0\x05\0\0\0";
    let bytes = block(flag::READY, 1000, &[Message::Unwatch { monitor: 3 }]);
    assert_eq!((&bytes[..13], &bytes[21..]), (&head[..], &b"\xE8\x07\x02\x06\x03"[..]));
    assert_eq!(bytes[13..17], crc32fast::hash(&bytes[21..]).to_le_bytes());
    assert_eq!(bytes[17..21], crc32fast::hash(&bytes[..17]).to_le_bytes());
    let opening = title().opening();
    assert_eq!(&opening[..14], b"\x89FWR\r\n\x1a\n\x02FWRb\x01");
    assert_eq!(&opening[30..], b"\x04desk\x02\xC3\xA9\xAC\x02\x06native");
}

#[test]
fn an_outline_has_seek_points_activity_turns_and_gaps() {
    let parts = parts();
    let whole = parts.concat();
    let mut reader = open(&whole).unwrap();
    let offset = |part: usize| parts[..part].concat().len() as u64;
    let outline = reader.outline().unwrap();
    assert_eq!((reader.title().unwrap(), reader.ending().unwrap()), (title(), (8000, true)));
    assert_eq!(outline.seek_points, [(1000, 1), (6000, 6)].map(|(at, part)| SeekPoint { at, offset: offset(part) }));
    assert_eq!(outline.activity, [[1000, 2000], [6000, 7000]]);
    assert_eq!(outline.turns, [Turn { from: 3000, to: 4000, name: "bot".into(), role: Role::Agent }]);
    assert_eq!(
        outline.gaps,
        [Gap { from: 4000, to: 5000, code: "disk_full".into(), message: "The disk was full.".into() }]
    );
    assert_eq!(Entries(reader.piece(offset(6)).unwrap().entries).next().unwrap().0, 5000);
}

#[test]
fn cut_off_at_any_byte_it_gives_all_its_whole_blocks() {
    let parts = parts();
    let whole = parts.concat();
    for length in 9..whole.len() {
        let count = (0..parts.len()).rfind(|&count| parts[..count].concat().len() <= length).unwrap().max(1);
        // A crash may also leave zeros where the rest would be.
        for tail in [0, 4096] {
            let bytes = [&whole[..length], &vec![0; tail]].concat();
            let sound = entries(&parts[..count].concat());
            assert!(entries(&bytes).starts_with(&sound), "{length}");
            assert!(tail > 0 || entries(&bytes) == sound, "{length}");
        }
        let until = 1000 * count.saturating_sub(2) as u32;
        assert_eq!(open(&whole[..length]).unwrap().ending().unwrap(), (until, false), "{length}");
    }
}

#[test]
fn a_damaged_byte_is_told_of_and_costs_only_the_stretch_to_the_next_seek_point() {
    let parts = parts();
    let whole = parts.concat();
    let sound = entries(&whole);
    for place in parts[..3].concat().len()..parts[..4].concat().len() {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x10;
        let read = entries(&bytes);
        assert_eq!((&read[..2], &read[3..]), (&sound[..2], &sound[5..]), "{place}");
        assert!(matches!(&read[2].1, Message::Problem { problem, .. } if problem.code() == code::RECORDING_DAMAGED));
    }
}

#[test]
fn damage_that_runs_up_to_a_restart_is_told_of_from_where_it_begins() {
    let parts = parts();
    let mut bytes = parts.concat();
    bytes[parts[..4].concat().len()..parts[..6].concat().len()].fill(0);
    let read = entries(&bytes);
    assert!(matches!(&read[3], (2000, Message::Problem { problem, .. }) if problem.code() == code::RECORDING_DAMAGED));
    assert_eq!(read[4..], entries(&parts.concat())[5..]);
}

#[test]
fn what_is_not_a_recording_or_is_of_a_later_format_is_named_so() {
    let refusal = |bytes: &[u8]| open(bytes).unwrap_err().to_string();
    assert_eq!(refusal(b""), "a.fwr is empty.");
    assert_eq!(refusal(b"\x89FWR\n\x1a\n\x01 and so on"), "a.fwr is not a framewire recording.");
    assert_eq!(refusal(b"\x89FWR\r\n\x1a\n\x03"), "a.fwr is in format 3, and this framewire reads formats 1 to 2.");
}
