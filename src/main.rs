//! The `kopsan` command.

use std::io::Write;

/// A fleet and a large kubeconfig spend a fifth of their time in glibc's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // A release build would abort, and a core dump could hold a CA key.
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(
            std::io::stderr(),
            "kopsan {panic}\nThis is a bug: please report it."
        );
        std::process::exit(1);
    }));
    kopsan::cli::main()
}
