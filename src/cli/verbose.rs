//! `-v` and `-vv`: kopsan's own `tracing` events, one line each on stderr.
//!
//! The AWS SDK, hyper and kube log headers and bodies. Their events are dropped at every level,
//! and `RUST_LOG` is never read.

use std::fmt::Debug;

use tracing::Level;
use tracing::field::Field;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::layer::SubscriberExt;

use crate::support::words::inert;

pub(super) fn start(verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_timer(uptime())
        .with_target(false)
        .fmt_fields(debug_fn(write_field).delimited(" "));
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    // A program that calls `cli::main` may have its own subscriber, which then stays.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(lines).with(ours),
    );
}

/// Fields hold paths and names from outside, so each is made inert.
fn write_field(writer: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> std::fmt::Result {
    let value = inert(&format!("{value:?}"));
    match field.name() {
        "message" => writer.write_str(&value),
        name => write!(writer, "{name}={value}"),
    }
}
