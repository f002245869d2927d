//! The command line: arguments, prompts, progress and exit codes.

mod args;
mod cert;
mod dispatch;
mod flags;
mod format;
mod manual;
mod migrate;
mod prepare;
mod process;
mod repair;
mod terminal;
mod undo;
mod values;
mod verbose;
mod watch;

pub use process::main;
