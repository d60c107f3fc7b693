//! `framewire monitors`: those of this desktop, or of a link's.

use std::path::PathBuf;

use framewire_command::{note, print, printable};
use framewire_engine::{LINK_VARIABLE, Link, Monitor, Problem, Viewer, ViewerEvent, ViewerOptions, code};
use serde_json::{Value, json};

use crate::{
    link,
    source::{self, SourceKind},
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
        Some(link) => node_monitors(link?, ca_file).await?,
        None => {
            if desktop.is_auto() && desktop.kind() == SourceKind::Virtual {
                note("There is no display, so these are of the virtual desktop that `framewire share` would start.");
            }
            desktop.open(source::Needs::default()).await?.monitors()?
        }
    };
    if json {
        print(json!({ "event": "monitors", "monitors": monitors.iter().map(to_json).collect::<Vec<_>>() }));
    } else {
        print_table(&monitors);
    }
    Ok(())
}

fn to_json(monitor: &Monitor) -> Value {
    json!({
        "name": monitor.name,
        "x": monitor.x,
        "y": monitor.y,
        "width": monitor.width,
        "height": monitor.height,
        "scale": f64::from(monitor.scale) / 100.0,
        "primary": monitor.primary,
    })
}

fn print_table(monitors: &[Monitor]) {
    let name_width = monitors.iter().map(|monitor| monitor.name.chars().count()).fold("NAME".len(), usize::max);
    print(format_args!("{:name_width$}  {:11}  {:12}  SCALE", "NAME", "SIZE", "POSITION"));
    for Monitor { name, x, y, width, height, scale, primary, .. } in monitors {
        let size = format!("{width}x{height}");
        let position = format!("{x},{y}");
        let main = if *primary { "  main" } else { "" };
        print(format_args!("{:name_width$}  {size:11}  {position:12}  {scale}%{main}", printable(name)));
    }
}

async fn node_monitors(link: Link, ca_file: Option<PathBuf>) -> Result<Vec<Monitor>, Problem> {
    let mut options = ViewerOptions::default();
    options.video = false;
    options.ca_file = ca_file;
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
