//! A picture, or one moment of a recording, as a PNG.

use std::{
    fs::OpenOptions,
    io::{self, BufWriter, Write},
    path::Path,
    time::Duration,
};

use framewire_sys::Simd;

use super::{
    atomic_file::{AtomicFile, is_special_file, write_failed},
    gap::gap_warning,
    render::format_time,
};
use crate::{Problem, Recording, Size, View, code};

/// A moment this far past the end still means the last picture, since players show the duration rounded.
const END_TOLERANCE: Duration = Duration::from_secs(1);
const CHUNK_LENGTH: usize = 1 << 16;

impl Recording {
    /// Seeks to `at`, by default the end, and saves that picture without the pointer, as [`save_png`] does. Returns its size.
    ///
    /// If the moment lies in a gap, `on_gap` gets a warning, and the last picture before the gap is saved. A moment more
    /// than a second past the end fails with the code `invalid_argument`.
    pub fn export_png(
        &mut self,
        path: &Path,
        at: Option<Duration>,
        on_gap: impl FnOnce(Problem),
    ) -> Result<Size, Problem> {
        let end = self.duration();
        let at = at.unwrap_or(end);
        if at > end + END_TOLERANCE {
            let message =
                format!("The recording is only {:.1} seconds long ({}).", end.as_secs_f64(), format_time(end));
            return Err(Problem::invalid(message, "Give an earlier moment."));
        }
        self.seek(at)?;
        let size = self.picture().size();
        if size.area() == 0 {
            let cause = self.gap().map(|gap| format!(" {gap}")).unwrap_or_default();
            let message = format!("The recording has no picture at {}.{cause}", format_time(self.position()));
            return Err(Problem::new(code::RECORDING_DAMAGED, message, "Try another moment."));
        }
        if let Some(warning) = gap_warning(self) {
            on_gap(warning);
        }
        save_png(self.picture(), path)?;
        Ok(size)
    }
}

/// Saves a picture as a PNG that only its owner can read.
///
/// An existing file is replaced atomically. A pipe or a device, such as `/dev/stdout`, is written to instead.
pub fn save_png(picture: View<'_>, path: &Path) -> Result<(), Problem> {
    let save = || {
        if is_special_file(path) {
            return write_png(picture, OpenOptions::new().write(true).open(path)?);
        }
        let file = AtomicFile::create(path)?;
        write_png(picture, file.temporary.as_file())?;
        file.commit()
    };
    save().map_err(|error| write_failed(path, &error))
}

/// Encodes a picture as an RGB PNG, with fast compression.
pub fn write_png(picture: View<'_>, output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    let mut encoder = png::Encoder::new(&mut output, picture.size().width, picture.size().height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    // Row by row, since faulting in buffers for a whole image takes as long as compressing it.
    let mut stream = writer.stream_writer_with_size(CHUNK_LENGTH)?;
    let mut rgb = vec![0; 3 * picture.size().width as usize];
    let simd = Simd::best();
    for row in picture.rows() {
        simd.pack_rgb(row, &mut rgb);
        stream.write_all(&rgb)?;
    }
    stream.finish()?;
    writer.finish()?;
    output.flush()
}
