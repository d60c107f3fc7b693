//! The terminal's screen and scrollback, kept so that they can be redrawn for a viewer that attaches.

use std::{fmt::Write, num::NonZeroU16};

use bytes::Bytes;
use vt100::{Callbacks, Parser, Screen, capture::BasicFormattedCaptureRange};

const SCROLLBACK_LINES: usize = 2000;
/// A relay takes 1 MiB.
const MAX_SNAPSHOT_LENGTH: usize = 900 << 10;
const MAX_SEQUENCE_LENGTH: usize = 4096;
const ESCAPE: u8 = 0x1B;
const ENTER_ALTERNATE_SCREEN: &str = "\x1b[?1049h\x1b[m";
const LEAVE_ALTERNATE_SCREEN: &str = "\x1b[?1049l";

/// Replies to a program's terminal queries. The node gives them, because there may be no viewer, or several.
#[derive(Default)]
struct QueryReplies(String);

impl Callbacks for QueryReplies {
    fn unhandled_csi(&mut self, screen: &mut Screen, first: Option<u8>, _: Option<u8>, numbers: &[&[u16]], last: char) {
        let (row, column) = screen.cursor_position();
        _ = match (first, numbers.first().and_then(|number| number.first()).unwrap_or(&0), last) {
            (None, 0, 'c') => write!(self.0, "\x1b[?1;2c"),
            (None, 5, 'n') => write!(self.0, "\x1b[0n"),
            (None, 6, 'n') => write!(self.0, "\x1b[{};{}R", row + 1, (column + 1).min(screen.size().1.get())),
            _ => Ok(()),
        };
    }
}

/// The start of a character or an escape sequence whose end has not come yet.
#[derive(Default)]
struct PartialSequence(Vec<u8>);

impl PartialSequence {
    fn push(&mut self, byte: u8) {
        let begins = byte == ESCAPE || byte >= 0xC0 && self.0.first() != Some(&ESCAPE);
        let continues = match self.0[..] {
            _ if begins || matches!(byte, 0x18 | 0x1A) => false,
            [ESCAPE, b'[', ..] => !(0x40..=0x7E).contains(&byte),
            [ESCAPE, b']' | b'P' | b'X' | b'^' | b'_', ..] => byte != 0x07,
            [ESCAPE] => b"[]PX^_".contains(&byte) || byte < 0x30,
            [ESCAPE, ..] => byte < 0x30,
            [lead, ..] => byte >= 0x80 && self.0.len() + 1 < lead.leading_ones() as usize,
            [] => false,
        };
        if !continues {
            self.0.clear();
        }
        if (continues || begins) && self.0.len() < MAX_SEQUENCE_LENGTH {
            self.0.push(byte);
        }
    }
}

pub(super) struct Emulator {
    parser: Parser<QueryReplies>,
    partial: PartialSequence,
}

fn side(length: u32) -> NonZeroU16 {
    NonZeroU16::new(length as u16).unwrap_or(NonZeroU16::MIN)
}

impl Emulator {
    pub(super) fn new((columns, rows): (u32, u32)) -> Self {
        let parser = Parser::new_with_callbacks(side(rows), side(columns), SCROLLBACK_LINES, QueryReplies::default());
        Self { parser, partial: PartialSequence::default() }
    }

    /// Columns and rows.
    pub(super) fn size(&self) -> (u32, u32) {
        let (rows, columns) = self.parser.screen().size();
        (columns.get().into(), rows.get().into())
    }

    pub(super) fn resize(&mut self, (columns, rows): (u32, u32)) {
        if columns == self.size().0 {
            self.parser.set_size(side(rows), side(columns));
            return;
        }
        // vt100 cuts lines at a new width, so the contents are written again into a terminal of the new size.
        let mut old = copy_of(self.parser.screen());
        let mut cut = self.parser.screen().clone();
        cut.set_size(side(rows), side(columns));
        if cut.alternate_screen() {
            old.process(LEAVE_ALTERNATE_SCREEN.as_bytes());
        }
        let mut text = reflow(old, side(columns), side(rows));
        if cut.alternate_screen() {
            text.extend([ENTER_ALTERNATE_SCREEN, &cut.contents_formatted()]);
        }
        text.extend([cut.attributes_formatted(), cut.input_mode_formatted()]);
        if cut.hide_cursor() {
            text.push_str("\x1b[?25l");
        }
        let partial = std::mem::take(&mut self.partial);
        *self = Self::new((columns, rows));
        self.parser.process(text.as_bytes());
        self.process(&partial.0);
    }

    /// Returns the replies to the queries in `bytes`.
    pub(super) fn process(&mut self, bytes: &[u8]) -> String {
        self.parser.process(bytes);
        for &byte in bytes {
            self.partial.push(byte);
        }
        std::mem::take(&mut self.parser.callbacks_mut().0)
    }

    /// The sequences that undo the modes which a crashed program may have left on.
    pub(super) fn reset_modes(&self) -> String {
        let leave = if self.parser.screen().alternate_screen() { LEAVE_ALTERNATE_SCREEN } else { "" };
        format!("\x18{leave}\x1b[m\x1b[?25h\x1b[?1;1000;1002;1003;1006;2004l\x1b>")
    }

    /// The output that brings a freshly reset terminal of this size to this state, with at most `history` bytes of
    /// scrollback.
    pub(super) fn snapshot(&self, history: usize) -> Bytes {
        // vt100 exposes neither the screen behind the alternate one nor the margins, so they are probed on a copy.
        let screen = self.parser.screen();
        let mut copy = copy_of(screen);
        let [top, bottom] = ["\x1b[?6h\x1b[H", "\x1b[999H"].map(|probe| {
            copy.process(probe.as_bytes());
            copy.screen().cursor_position().0 + 1
        });
        let mut text = if screen.alternate_screen() {
            copy.process(LEAVE_ALTERNATE_SCREEN.as_bytes());
            render(copy.screen(), history) + ENTER_ALTERNATE_SCREEN + &screen.contents_formatted()
        } else {
            render(screen, history)
        };
        if text.len() > MAX_SNAPSHOT_LENGTH {
            text = screen.contents().replace('\n', "\r\n");
            text.truncate(text.floor_char_boundary(MAX_SNAPSHOT_LENGTH));
        }
        _ = write!(text, "\x1b[{top};{bottom}r\x1b[m");
        text.extend([screen.cursor_state_formatted(), screen.attributes_formatted(), screen.input_mode_formatted()]);
        [text.as_bytes(), &self.partial.0].concat().into()
    }
}

fn copy_of(screen: &Screen) -> Parser {
    let mut copy = Parser::default();
    *copy.screen_mut() = screen.clone();
    copy
}

/// The scrollback and the screen with their colours, and with wrapped rows joined.
fn lines_of(screen: &Screen) -> String {
    let mut lines = String::new();
    _ = screen.write_contents_formatted_basic(&mut lines, BasicFormattedCaptureRange::Full(&mut Default::default()));
    lines
}

/// The output that wraps the lines of `old` again in an empty terminal of this size, and places the cursor.
///
/// The cursor's line and the rows below it are cut instead. A shell redraws them after a resize, and expects them to
/// take as many rows as before.
fn reflow(mut old: Parser, columns: NonZeroU16, rows: NonZeroU16) -> String {
    let screen = old.screen();
    let old_rows = screen.size().0;
    let (cursor_row, cursor_column) = screen.cursor_position();
    let mut first_cut = cursor_row;
    while first_cut > 0 && screen.row_wrapped(first_cut - 1) {
        first_cut -= 1;
    }
    // Blank rows at the bottom make room for new rows, unless that would bring back lines from the scrollback.
    let mut rows_below = old_rows.get() - 1 - cursor_row;
    if screen.scrollback_len() == 0 {
        let texts: Vec<_> = screen.rows(0, screen.size().1.get()).skip(usize::from(cursor_row)).collect();
        rows_below = texts.iter().rposition(|text| !text.is_empty()).unwrap_or(0) as u16;
    } else {
        rows_below = rows_below.saturating_sub(old_rows.get().saturating_sub(rows.get()));
    }
    rows_below = rows_below.min(rows.get() - 1);
    let mut cut = screen.clone();
    cut.set_size(old_rows, columns);
    let cut_rows: Vec<_> = cut.rows_formatted(0, columns.get()).collect();

    old.process(format!("\x1b[?6l\x1b[m\x1b[{}H\x1b[J", first_cut + 1).as_bytes());
    let mut lines = lines_of(old.screen());
    let erased_line_breaks = usize::from(old_rows.get() - 1 - first_cut);
    lines.truncate(lines.len().saturating_sub(erased_line_breaks));
    let mut text = lines.replace('\n', "\r\n") + "\x1b[m";
    text += &cut_rows[usize::from(first_cut)..=usize::from(cursor_row + rows_below)].join("\x1b[m\r\n");
    if rows_below > 0 {
        _ = write!(text, "\x1b[{rows_below}A");
    }
    _ = write!(text, "\x1b[m\x1b[{}G", cursor_column + 1);
    text
}

/// Writes out the lines, so that the older ones scroll away, and then paints the screen exactly.
fn render(screen: &Screen, history: usize) -> String {
    let lines = lines_of(screen);
    let kept = match lines.len().saturating_sub(history.saturating_add(screen.contents_formatted_basic().len())) {
        0 => &lines,
        surplus => lines[lines.floor_char_boundary(surplus)..].split_once('\n').map_or("", |(_, rest)| rest),
    };
    kept.replace('\n', "\r\n") + "\x1b[m" + &screen.contents_formatted()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_lines(emulator: &Emulator) -> String {
        lines_of(emulator.parser.screen())
    }

    #[test]
    fn a_snapshot_at_any_byte_and_the_rest_give_the_same_terminal() {
        let shell: String = (0..12).map(|line| format!("\x1b[3{}mline {line} 東京\x1b[m\r\n", line % 8)).collect();
        let editor =
            "$ vi\x1b]0;tïtle\x07\x1b[?1049h\x1b[?1h\x1b[2;4r\x1b[1;1Hhead\x1b[4;1H\x1b[1ma\r\nb\r\nc\r\nd\x1b(B";
        let output = [&shell, editor].concat().into_bytes();
        let mut whole = Emulator::new((20, 5));
        whole.process(&output);
        let in_editor = whole.parser.screen().state_formatted();
        whole.process(LEAVE_ALTERNATE_SCREEN.as_bytes());
        for cut in 0..=output.len() {
            let mut node = Emulator::new((20, 5));
            let mut viewer = Emulator::new((20, 5));
            node.process(&output[..cut]);
            viewer.process(&[&node.snapshot(1 << 16), &output[cut..]].concat());
            assert_eq!(viewer.parser.screen().state_formatted(), in_editor, "{cut}");
            viewer.process(LEAVE_ALTERNATE_SCREEN.as_bytes());
            assert_eq!(all_lines(&viewer), all_lines(&whole), "{cut}");
        }
    }

    #[test]
    fn lines_survive_any_change_of_width_also_behind_an_editor() {
        let output: String =
            (0..9).map(|line| format!("\x1b[3{line}m東京 {line}\x1b[m has a few more words\r\n\r\n")).collect();
        for (enter, leave) in [("", ""), ("\x1b[?1049h\x1b[Heditor", LEAVE_ALTERNATE_SCREEN)] {
            let mut untouched = Emulator::new((40, 6));
            untouched.process(format!("{output}$ \x1b[?2004h\x1b[1mls").as_bytes());
            let mut node = Emulator::new((40, 6));
            node.process(format!("{output}$ \x1b[?2004h{enter}\x1b[").as_bytes());
            for size in [(12, 6), (25, 3), (10, 9), (12, 6)] {
                node.resize(size);
            }
            node.process(format!("m{leave}\x1b[1mls").as_bytes());
            let mut viewer = Emulator::new((12, 6));
            viewer.process(&node.snapshot(1 << 16));
            viewer.resize((40, 6));
            assert_eq!(all_lines(&viewer), all_lines(&untouched));
            assert_eq!(viewer.parser.screen().state_formatted(), untouched.parser.screen().state_formatted());
        }
    }

    #[test]
    fn a_resize_keeps_a_cleared_screen_clear_and_the_rows_of_the_cursors_line() {
        let mut emulator = Emulator::new((20, 4));
        emulator.process(format!("{}\x1b[H\x1b[2J$ a command that takes two rows", "old\r\n".repeat(9)).as_bytes());
        emulator.resize((12, 4));
        assert_eq!(emulator.parser.screen().contents(), "$ a command \nes two rows");
        assert_eq!(emulator.parser.screen().cursor_position(), (1, 11));
    }

    #[test]
    fn it_says_where_the_cursor_is_and_what_it_is() {
        assert_eq!(Emulator::new((20, 5)).process(b"\r\nabc\x1b[6n\x1b[c\x1b[>c"), "\x1b[2;4R\x1b[?1;2c");
    }

    #[test]
    fn no_output_at_any_size_breaks_it() {
        let pieces = "東|a|e\u{301}|\r\n|\t|\x08|\x1b7|\x1b8|\x1bM|\x1b[?1049h|\x1b[?1049l|\x1b[?6h|\x1b[2;9r|\x1b[9C|\x1b[999;999H|\
                      \x1b[3@|\x1b[2P|\x1b[2L|\x1b[M|\x1b[K|\x1b[1K|\x1b[1J|\x1b[4X|\x1b[9b|\x1b[3S|\x1b[T|\x1b[D|\x1b[6n|\x1b[";
        let pieces: Vec<_> = pieces.split('|').collect();
        let mut rng = fastrand::Rng::with_seed(6);
        let mut emulator = Emulator::new((10, 2));
        for _ in 0..3000 {
            for _ in 0..30 {
                emulator.process(pieces[rng.usize(..pieces.len())].as_bytes());
            }
            emulator.resize((rng.u32(10..16), rng.u32(2..12)));
            if rng.u8(..20) == 0 {
                assert!(emulator.snapshot(rng.usize(..500)).len() < 10_000);
            }
        }
    }
}
