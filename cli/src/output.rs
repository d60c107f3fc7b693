//! The files that commands save. One that is already there is replaced only by a whole new one.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use framewire_engine::{Problem, Size, View, code};
use framewire_relay::command::{note, print};
use serde_json::json;
use tempfile::NamedTempFile;

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Problem {
    let hint = "Check that its folder exists, can be written to, and has room.";
    Problem::new(code::FILE_ERROR, format!("{} cannot be written: {error}.", path.display()), hint)
}

/// A file that can take the place of `path`, and that place, with links followed. Only its owner can read it, since it shows
/// a desktop.
pub(crate) fn draft(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.metadata()?;
    Ok((NamedTempFile::new_in(folder)?, path))
}

/// Of the same shape, and never larger.
pub(crate) fn fitted(size: Size, most: Size) -> Size {
    let scale =
        (f64::from(most.width) / f64::from(size.width)).min(f64::from(most.height) / f64::from(size.height)).min(1.0);
    let [width, height] = [size.width, size.height].map(|length| ((f64::from(length) * scale).round() as u32).max(1));
    Size::new(width, height)
}

pub(crate) fn save_png(picture: View<'_>, path: &Path) -> Result<(), Problem> {
    let save = || {
        // A pipe or a device, such as /dev/stdout, is written to and never replaced.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return write_png(picture, std::fs::OpenOptions::new().write(true).open(path)?);
        }
        let (file, path) = draft(path)?;
        write_png(picture, file.as_file())?;
        file.persist(path).map(drop).map_err(Into::into)
    };
    save().map_err(|error| unwritable(path, &error))
}

pub(crate) fn write_png(picture: View<'_>, file: impl Write) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    let mut encoder = png::Encoder::new(&mut file, picture.size().width, picture.size().height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&picture.to_rgb())?;
    writer.finish()?;
    file.flush()
}

pub(crate) fn announce(file: &Path, size: Size, json: bool) {
    let file = file.display().to_string();
    if json {
        print(json!({ "event": "saved", "file": file, "width": size.width, "height": size.height }));
    } else {
        note(format_args!("Saved {file} ({size})."));
    }
}
