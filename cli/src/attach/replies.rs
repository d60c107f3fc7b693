//! Tells a terminal's own replies from typing.

/// The node answers a program's queries for the device attributes, the status and the cursor's position. This terminal
/// sees them too, and its second answer would be taken for typing.
pub(super) fn without_replies(mut typed: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    while let [first, rest @ ..] = typed {
        typed = after_reply(typed).unwrap_or_else(|| {
            kept.push(*first);
            rest
        });
    }
    kept
}

fn after_reply(typed: &[u8]) -> Option<&[u8]> {
    let sequence = typed.strip_prefix(b"\x1b[")?;
    let length = sequence.iter().position(|byte| !b"0123456789;?".contains(byte))?;
    match sequence.split_at(length) {
        ([b'?', ..], [b'c', rest @ ..]) | (b"0", [b'n', rest @ ..]) | ([b'0'..=b'9', ..], [b'R', rest @ ..]) => {
            Some(rest)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn replies_are_dropped_and_keys_kept() {
        let typed = b"a\x1b[?64;1;2c\x1b[A\x1b[12;40R\x1b[0n\x1b[1;5C\x1b[>0;1c\x1b[";
        assert_eq!(super::without_replies(typed), b"a\x1b[A\x1b[1;5C\x1b[>0;1c\x1b[");
    }
}
