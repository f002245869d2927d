//! The `kopsan` command.

fn main() -> std::process::ExitCode {
    kopsan::cli::main()
}
