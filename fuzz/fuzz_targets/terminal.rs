//! Whatever a program prints, and however the terminal is resized between, a snapshot can be made and replayed.

#![no_main]

#[allow(dead_code)]
#[path = "../../engine/src/node/terminal/emulator.rs"]
mod emulator;

use emulator::Emulator;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut terminal = Emulator::new((20, 4));
    // No text has this byte. The two after it are a new size, from the smallest that the protocol allows.
    for part in data.split(|&byte| byte == 0xFF) {
        let [columns, rows, output @ ..] = part else { continue };
        terminal.resize((10 + u32::from(columns % 32), 2 + u32::from(rows % 8)));
        terminal.process(output);
    }
    Emulator::new(terminal.size()).process(&terminal.snapshot(4096));
    terminal.process(terminal.reset_modes().as_bytes());
});
