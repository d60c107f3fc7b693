//! The source of a node that has only a terminal.

use crate::{
    Capture, Error, Monitor, Observer, Source,
    board::{Board, Reader},
};

pub struct Nothing;

impl Source for Nothing {
    fn description(&self) -> String {
        "a terminal".into()
    }

    fn observe(&self) -> Result<Box<dyn Observer>, Error> {
        let board = Board::default();
        board.post_monitors(Ok(Vec::new()));
        Ok(Box::new(Reader::new(board.into())))
    }

    fn capture(&self, _: &Monitor) -> Result<Box<dyn Capture>, Error> {
        Err(Error::new("This node shares no desktop.", "Start it with another `--source`."))
    }
}
