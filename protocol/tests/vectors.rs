//! The committed messages, which every later release must read alike.

use std::collections::BTreeSet;

use bytes::BytesMut;
use framewire_protocol::{Deframer, Message, append_frame};

fn parse(bytes: &[u8]) -> Result<Option<Message>, String> {
    let mut deframer = Deframer::default();
    deframer.push(bytes);
    deframer.pop().map_err(|problem| problem.to_string())
}

#[test]
fn every_kind_has_a_vector_that_is_read_and_written_as_committed() {
    let mut kinds = BTreeSet::new();
    let mut misread = String::new();
    let vectors = include_str!("../vectors/messages.txt");
    for line in vectors.lines().filter(|line| !line.starts_with('#')) {
        let (hex, meaning) = line.split_once(' ').unwrap();
        let bytes: Vec<_> =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
        let message = parse(&bytes).unwrap().unwrap();
        let mut written = BytesMut::new();
        append_frame(&message, &mut written);
        // A message that has gained a field keeps its earlier vector, and has another for how it is written now.
        let written: String = written.iter().map(|byte| format!("{byte:02x}")).collect();
        if !vectors.contains(&format!("\n{written} {message:?}\n")) && written != hex {
            misread += &format!("{written} {message:?}\n");
        }
        if format!("{message:?}") != meaning {
            misread += &format!("{hex} {message:?}\n");
        }
        kinds.insert(bytes[1]);
    }
    assert!(misread.is_empty(), "these are now read or written as\n{misread}");
    assert_eq!(kinds, (0..=255).filter(|&kind| parse(&[1, kind]) != Ok(None)).collect());
}
