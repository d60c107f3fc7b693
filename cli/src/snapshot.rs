//! `framewire snapshot`: one exact picture, as a PNG.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use framewire_engine::{PresetName, Problem, View, Viewer, ViewerEvent, ViewerOptions, code};
use framewire_relay::command::{self, print};
use serde_json::json;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The link, in quotes
    link: String,
    /// Where to save the picture
    #[arg(value_name = "FILE.png")]
    file: PathBuf,
    /// The monitor's name, or all [default: the link's, or else the main one]
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
    /// How long to wait for an exact picture
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = command::parse_lifetime)]
    timeout: Duration,
}

pub(crate) async fn run(arguments: Arguments, ca_file: Option<PathBuf>, json: bool) -> Result<(), Problem> {
    if arguments.file.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("png")) {
        let message = format!("A snapshot is a PNG, which {} would hide.", arguments.file.display());
        return Err(Problem::new(code::INVALID_ARGUMENT, message, "Give a name that ends in .png."));
    }
    let mut options = ViewerOptions::default();
    (options.monitor, options.preset, options.video) = (arguments.monitor, Some(PresetName::Native), false);
    options.ca_file = ca_file;
    let mut viewer = Viewer::connect(arguments.link.parse()?, options).await?;
    let outcome = tokio::time::timeout(arguments.timeout, await_exact(&mut viewer)).await.unwrap_or_else(|_| {
        let message = format!("No exact picture came in {}.", humantime::format_duration(arguments.timeout));
        Err(Problem::new(code::TIMED_OUT, message, "On a slow link, allow more with --timeout."))
    });
    let (file, size) = (&arguments.file, viewer.picture().size());
    let outcome = outcome.and_then(|()| {
        save(viewer.picture(), file).map_err(|error| {
            let hint = "Check that its folder exists, can be written to, and has room.";
            Problem::new(code::FILE_ERROR, format!("{} cannot be written: {error}.", file.display()), hint)
        })
    });
    viewer.close().await;
    outcome?;
    if json {
        print(
            json!({ "event": "saved", "file": file.display().to_string(), "width": size.width, "height": size.height }),
        );
    } else {
        command::note(format_args!("Saved {} ({size}).", file.display()));
    }
    Ok(())
}

async fn await_exact(viewer: &mut Viewer) -> Result<(), Problem> {
    viewer.request_exact();
    loop {
        match viewer.next_event().await? {
            ViewerEvent::Exact => return Ok(()),
            ViewerEvent::Refused(problem) => {
                return Err(Problem::new(
                    problem.code(),
                    format!("No exact picture can be had. {problem}"),
                    problem.hint(),
                ));
            }
            ViewerEvent::Interrupted(problem) if problem.code() != code::CONNECTION_LOST => return Err(problem),
            _ => {}
        }
    }
}

/// A file that is already there is replaced only by a whole picture.
fn save(picture: View<'_>, path: &Path) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    // A pipe or a device, such as /dev/stdout, is written to and never replaced.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return write_png(picture, std::fs::OpenOptions::new().write(true).open(path)?);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.metadata()?;
    let builder = &mut tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let file = builder.tempfile_in(folder)?;
    write_png(picture, file.as_file())?;
    file.persist(&path)?;
    Ok(())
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
