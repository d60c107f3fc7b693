//! The flags of `share` about recording.

use std::{path::PathBuf, time::Duration};

use framewire_command::{self as command, MAX_LABEL_LENGTH};
use framewire_engine::Problem;
use framewire_relay::RecordingOptions;

#[derive(clap::Args)]
#[group(id = "recording")]
pub(super) struct Arguments {
    /// Record into this folder, whether or not anyone watches. Viewers are told
    #[arg(long, value_name = "DIR")]
    pub(super) record: Option<PathBuf>,
    /// What to write on the recording, such as a run's id. With --relay, on the relay's
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// How long a recording is kept, from 1d to 90d [default: 14d]
    #[arg(long, value_name = "TIME", requires = "record", value_parser = command::parse_lifetime)]
    retention: Option<Duration>,
    /// What the recordings may take together, or none. Beyond it, the earliest are deleted [default: 10GB]
    #[arg(long, value_name = "BYTES", requires = "record", value_parser = parse_quota)]
    quota: Option<Quota>,
}

#[derive(Clone, Copy)]
struct Quota(Option<u64>);

fn parse_quota(text: &str) -> Result<Quota, String> {
    command::parse_volume(text).map(Quota)
}

impl Arguments {
    /// Checks that the flags fit together, and returns the label.
    pub(super) fn validated_label(&self, has_remote_relay: bool) -> Result<Option<String>, Problem> {
        let label = self.label.as_deref().map(str::trim);
        if self.record.is_some() && has_remote_relay {
            let hint = "Put `record = true` under [nodes.NAME] in its configuration, or start it with --record.";
            Err(Problem::invalid("With --relay, it is the relay that records.", hint))
        } else if label.is_some() && self.record.is_none() && !has_remote_relay {
            Err(Problem::invalid("--label is for a recording, and none is made.", "Add `--record DIR`."))
        } else if label.is_some_and(|label| label.chars().count() > MAX_LABEL_LENGTH) {
            Err(Problem::invalid(
                format!("The label is longer than {MAX_LABEL_LENGTH} characters."),
                "Give a shorter one.",
            ))
        } else {
            Ok(label.map(Into::into))
        }
    }

    pub(super) fn options(&self) -> Option<RecordingOptions> {
        let mut options = RecordingOptions::new(self.record.clone()?);
        options.retention = self.retention.unwrap_or(options.retention);
        options.quota = self.quota.map_or(options.quota, |quota| quota.0);
        Some(options)
    }
}
