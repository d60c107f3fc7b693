mod library;
mod scribe;
