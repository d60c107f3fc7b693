//! Any file is a recording or an error. Each input is also read with corrected checksums, to reach the code behind them.

#![no_main]

use std::io::Cursor;

use framewire_recording::{Entries, Reader};

fn fix_checksums(file: &mut [u8]) {
    let mut start = 9;
    while let Some((head, rest)) = file.get_mut(start..).and_then(|rest| rest.split_first_chunk_mut::<21>()) {
        let length = u32::from_le_bytes(head[9..13].try_into().unwrap()) as usize;
        head[13..17].copy_from_slice(&crc32fast::hash(&rest[..length.min(rest.len())]).to_le_bytes());
        let checksum = crc32fast::hash(&head[..17]);
        head[17..].copy_from_slice(&checksum.to_le_bytes());
        start += 21 + length;
    }
}

fn read(file: &[u8]) {
    let Ok(mut reader) = Reader::new(Cursor::new(file), "") else { return };
    let outline = reader.outline().unwrap();
    reader.title().unwrap();
    reader.ending().unwrap();
    assert!(outline.seek_points.is_sorted_by_key(|point| point.at));
    assert!(outline.activity.iter().all(|&[from, to]| from <= to && to <= outline.duration));
    for mut offset in [0, outline.seek_points.last().map_or(u64::MAX, |point| point.offset)] {
        loop {
            let piece = reader.piece(offset).unwrap();
            if piece.entries.is_empty() {
                break;
            }
            assert!(offset < piece.next);
            offset = piece.next;
            Entries(piece.entries).for_each(drop);
        }
    }
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut fixed = file.to_vec();
    fix_checksums(&mut fixed);
    read(file);
    read(&fixed);
});
