//! The commands by which a binary describes itself. No part of the library's API.

use std::path::PathBuf;

use crate::{Problem, code, command::print};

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
                let (name, mut script) = (binary.get_name().to_owned(), Vec::new());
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
