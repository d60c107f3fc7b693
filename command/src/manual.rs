//! The subcommands that generate shell completions and manual pages.

use std::path::PathBuf;

use framewire_protocol::{Problem, code};

use crate::output::print;

#[derive(clap::Subcommand)]
pub enum Manual {
    /// Print the completions for a shell
    Completions {
        /// The shell that is to load them
        shell: clap_complete::Shell,
    },
    /// Write a manual page for each command into a folder
    #[command(hide = true)]
    ManualPages { folder: PathBuf },
}

impl Manual {
    pub fn run<Arguments: clap::CommandFactory>(self) -> Result<(), Problem> {
        let mut binary = Arguments::command();
        match self {
            Self::Completions { shell } => {
                let name = binary.get_name().to_owned();
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut binary, name, &mut script);
                print(String::from_utf8_lossy(&script));
                Ok(())
            }
            Self::ManualPages { folder } => {
                clap_mangen::generate_to(binary.propagate_version(true), &folder).map_err(|error| {
                    let message = format!("{} cannot be written to: {error}.", folder.display());
                    Problem::new(code::FILE_ERROR, message, "Give a folder that is there.")
                })
            }
        }
    }
}
