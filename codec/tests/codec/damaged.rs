//! A damaged update is an error, never a panic, and the next keyframe recovers from it.

use std::sync::LazyLock;

use framewire_codec::Decoder;
use proptest::{collection::vec, prelude::*};

use crate::{seeded, vectors};

static STREAMS: LazyLock<Vec<Vec<vectors::Record>>> = LazyLock::new(vectors::streams);

/// A keyframe of 100x70 with 4 slots, whose script is stored as one raw zstd block.
fn keyframe(script: &[u8]) -> Vec<u8> {
    let length = u8::try_from(script.len()).unwrap();
    let block = (u32::from(length) << 3).to_le_bytes();
    [&[3, 100, 70, 4, length, length + 9, 0x28, 0xB5, 0x2F, 0xFD, 0, 0], &block[..3], script].concat()
}

#[test]
fn each_fault_is_named() {
    let fill_all = [1, 0, 0, 100, 70, 1, 2, 3];
    let fill_again = [1, 199, 1, 0, 100, 70, 1, 2, 3];
    assert!(Decoder::new(None).unwrap().decode(&keyframe(&[&fill_all[..], &fill_again].concat())).is_ok());
    let faults: [(Vec<u8>, &str); 10] = [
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
    fn any_script_paints_only_inside_the_picture(script in vec(prop_oneof![0..9u8, any::<u8>()], 0..100)) {
        let mut decoder = Decoder::new(None).unwrap();
        _ = decoder.decode(&keyframe(&script));
        prop_assert!(decoder.changed().iter().all(|&rect| decoder.picture().size().rect().contains(rect)));
    }
}
