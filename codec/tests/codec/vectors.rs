//! The committed test vectors, which the browser's decoder must match too.

use framewire_codec::Decoder;

pub(crate) struct Record {
    pub(crate) update: Vec<u8>,
    tolerance: usize,
    packed_picture: Vec<u8>,
}

fn uint(rest: &mut &[u8]) -> usize {
    let length = rest.iter().position(|byte| *byte < 0x80).unwrap() + 1;
    rest.split_off(..length).unwrap().iter().rev().fold(0, |value, byte| value << 7 | usize::from(byte & 0x7F))
}

fn bytes(rest: &mut &[u8]) -> Vec<u8> {
    let length = uint(rest);
    rest.split_off(..length).unwrap().to_vec()
}

pub(crate) fn streams() -> Vec<Vec<Record>> {
    let mut paths: Vec<_> = std::fs::read_dir("vectors").unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(paths.len() >= 4);
    let read = |path| {
        let file = std::fs::read(path).unwrap();
        let mut records = Vec::new();
        let rest = &mut &file[..];
        while !rest.is_empty() {
            records.push(Record { update: bytes(rest), tolerance: uint(rest), packed_picture: bytes(rest) });
        }
        records
    };
    paths.into_iter().map(read).collect()
}

#[test]
fn every_vector_decodes_to_its_pixels() {
    for stream in streams() {
        let mut decoder = Decoder::new(None).unwrap();
        for record in stream {
            decoder.decode(&record.update).unwrap();
            let ours = decoder.picture().to_rgb();
            let mut expected = vec![0; ours.len()];
            assert_eq!(zstd_safe::decompress(&mut expected[..], &record.packed_picture), Ok(ours.len()));
            let difference: usize = ours.iter().zip(expected).map(|(a, b)| usize::from(a.abs_diff(b))).sum();
            assert!(difference <= record.tolerance * ours.len());
        }
    }
}
