//! `framewire monitors`: those of this desktop, or of a link's.

use std::path::PathBuf;

use framewire_engine::{LINK_VARIABLE, Link, Monitor, Problem, Viewer, ViewerEvent, ViewerOptions, code};
use framewire_relay::command::{note, print, printable};
use serde_json::json;

use crate::{
    link,
    source::{self, Kind},
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A link, in quotes, to list that node's instead [default: FRAMEWIRE_LINK, unless a source is given]
    #[arg(conflicts_with_all = ["source", "monitors", "devtools", "browser", "profile", "command"])]
    link: Option<String>,
    #[command(flatten)]
    desktop: source::Arguments,
}

pub(crate) async fn run(
    Arguments { link, desktop }: Arguments,
    ca_file: Option<PathBuf>,
    json: bool,
) -> Result<(), Problem> {
    let link = match link {
        Some(text) => Some(text.parse()),
        None if desktop.is_given() => None,
        None => link::from_variable(LINK_VARIABLE),
    };
    let monitors = match link {
        Some(link) => of_node(link?, ca_file).await?,
        None => {
            if desktop.is_auto() && desktop.kind() == Kind::Virtual {
                note("There is no display, so these are of the virtual desktop that `framewire share` would start.");
            }
            desktop.open(false, Vec::new()).await?.monitors()?
        }
    };
    if json {
        let entry = |Monitor { name, x, y, width, height, scale, primary, .. }: &Monitor| json!({ "name": name, "x": x, "y": y, "width": width, "height": height, "scale": f64::from(*scale) / 100.0, "primary": primary });
        print(json!({ "event": "monitors", "monitors": monitors.iter().map(entry).collect::<Vec<_>>() }));
        return Ok(());
    }
    let room = monitors.iter().map(|monitor| monitor.name.chars().count()).fold(4, usize::max);
    print(format_args!("{:room$}  {:11}  {:12}  SCALE", "NAME", "SIZE", "POSITION"));
    for Monitor { name, x, y, width, height, scale, primary, .. } in monitors {
        let (size, place, main) =
            (format!("{width}x{height}"), format!("{x},{y}"), if primary { "  main" } else { "" });
        print(format_args!("{:room$}  {size:11}  {place:12}  {scale}%{main}", printable(&name)));
    }
    Ok(())
}

async fn of_node(link: Link, ca_file: Option<PathBuf>) -> Result<Vec<Monitor>, Problem> {
    let mut options = ViewerOptions::default();
    (options.video, options.ca_file) = (false, ca_file);
    let mut viewer = Viewer::connect(link, options).await?;
    let outcome = loop {
        match viewer.next_event().await? {
            ViewerEvent::Interrupted(problem) if problem.code() != code::MONITOR_UNKNOWN => break Err(problem),
            ViewerEvent::Interrupted(_) | ViewerEvent::Watching(_) => break Ok(viewer.monitors().into()),
            _ => {}
        }
    };
    viewer.close().await;
    outcome
}
