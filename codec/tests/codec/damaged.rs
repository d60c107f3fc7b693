//! A damaged update is an error, never a panic, and the next keyframe recovers from it.

use std::sync::LazyLock;

use framewire_codec::{Decoder, Rect};
use proptest::{collection::vec, prelude::*};

use crate::{seeded, vectors};

static STREAMS: LazyLock<Vec<Vec<vectors::Record>>> = LazyLock::new(vectors::streams);

/// A keyframe of 100x70 with 4 slots, whose script is stored as one raw zstd block.
fn keyframe(script: &[u8]) -> Vec<u8> {
    let length = u8::try_from(script.len()).unwrap();
    let block = (u32::from(length) << 3).to_le_bytes();
    [&[3, 100, 70, 4, length, length + 9, 0x28, 0xB5, 0x2F, 0xFD, 0, 0], &block[..3], script].concat()
}

/// A keyframe of one Columns operation, with one new pixel.
fn columns(lines: &[u8]) -> Vec<u8> {
    keyframe(&[&[9, 0, 1, 7, 0, 0, lines.len() as u8], lines].concat())
}

#[test]
fn each_fault_is_named() {
    let fill_all = [1, 0, 0, 100, 70, 1, 2, 3];
    let fill_again = [1, 199, 1, 0, 100, 70, 1, 2, 3];
    assert!(Decoder::new(None).unwrap().decode(&keyframe(&[&fill_all[..], &fill_again].concat())).is_ok());
    let faults: [(Vec<u8>, &str); 21] = [
        (vec![], "ends early"),
        (vec![0, 0, 0], "follows no keyframe"),
        (vec![3, 0xFF, 0xFF, 0x03, 1, 0, 0, 0], "outside the limits"),
        (vec![3, 1, 1, 0xFF, 0x7F, 0, 0], "too many cache slots"),
        (vec![3, 1, 1, 0, 0xFF, 0xFF, 0xFF, 0x7F, 0], "too long"),
        (keyframe(&[99]), "unknown operation"),
        (keyframe(&[1, 2, 0, 100, 70, 1, 2, 3]), "out of bounds"),
        (keyframe(&[3, 2, 0, 1, 0, 0, 5, 5]), "out of bounds"),
        (keyframe(&[4, 8, 0, 0, 5, 5]), "no such slot"),
        (keyframe(&[5, 0, 60, 0, 0, 0, 5, 5]), "outside its slot"),
        ([keyframe(&[10, 0, 0, 1, 1, 2]), vec![0; 2]].concat(), "stated length"),
        ([keyframe(&[10, 0, 0, 1, 1, 9]), vec![0; 9]].concat(), "stated length"),
        ([&[3, 0x81, 1, 0x80, 1], &keyframe(&[10, 0, 0, 0x81, 1, 0x80, 1, 0])[3..]].concat(), "strips are too large"),
        (keyframe(&[9, 4, 0, 0]), "unknown flags"),
        (keyframe(&[9, 0, 0x81, 0x80, 0x40]), "too many pixels"),
        (keyframe(&[9, 0, 1, 7, 0, 0, 0]), "pixels are left over"),
        (columns(&[0, 0, 5, 65, 0]), "too tall"),
        (columns(&[0, 0, 5, 5, 100, 0, 0]), "unknown token"),
        (columns(&[0, 0, 5, 5, 4, 0, 0]), "has no pixels"),
        (columns(&[0, 0, 5, 5, 3, 0, 128, 0, 0, 1, 0]), "no such column"),
        (columns(&[0, 0, 5, 5, 1, 5, 3, 0, 0]), "outside its line"),
    ];
    for (update, cause) in faults {
        let error = Decoder::new(None).unwrap().decode(&update).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_keyframe_decodes_after_any_damage(stream in any::<usize>(), at in any::<usize>(), flips in vec(any::<(usize, u8)>(), 1..4)) {
        let stream = &STREAMS[stream % STREAMS.len()];
        let mut decoder = Decoder::new(None).unwrap();
        for (index, record) in stream.iter().enumerate() {
            let mut update = record.update.clone();
            let length = record.update.len();
            if index == at % stream.len() {
                for (at, bits) in &flips {
                    update[at % length] ^= bits;
                }
            }
            _ = decoder.decode(&update);
        }
        prop_assert!(decoder.decode(&stream[0].update).is_ok());
    }

    #[test]
    fn any_line_paints_only_inside_its_rectangle(tokens in vec(prop_oneof![5 => 0..9u8, 2 => Just(128), 1 => any::<u8>()], 0..20)) {
        // A line of 5x3, and new pixels enough for columns that are taller.
        let lines = [&[6, 4, 5, 3], &tokens[..]].concat();
        let script = [&[9, 0, 12][..], &[7; 36], &[lines.len() as u8], &lines].concat();
        let mut decoder = Decoder::new(None).unwrap();
        _ = decoder.decode(&keyframe(&script));
        for (row, y) in decoder.picture().rows().zip(0..) {
            for (_, x) in row.iter().zip(0..).filter(|&(&pixel, _)| pixel != 0) {
                prop_assert!(decoder.changed()[1..].iter().any(|line| line.contains(Rect::new(x, y, 1, 1))));
            }
        }
    }

    #[test]
    fn any_strip_paints_only_inside_its_rectangle(width in 1..30u8, height in 1..30u8, data in vec(any::<u8>(), 0..100)) {
        let mut decoder = Decoder::new(None).unwrap();
        _ = decoder.decode(&[keyframe(&[10, 0, 0, width, height, data.len() as u8]), data].concat());
        let painted = decoder.picture().rows().flatten().filter(|&&pixel| pixel != 0).count();
        let inside = decoder.picture().crop(Rect::new(0, 0, width.into(), height.into()));
        prop_assert_eq!(inside.rows().flatten().filter(|&&pixel| pixel != 0).count(), painted);
    }

    #[test]
    fn any_script_paints_only_inside_the_picture(script in vec(prop_oneof![0..11u8, any::<u8>()], 0..100)) {
        let mut decoder = Decoder::new(None).unwrap();
        _ = decoder.decode(&keyframe(&script));
        prop_assert!(decoder.changed().iter().all(|&rect| decoder.picture().size().rect().contains(rect)));
    }
}
