//! The `resflow` command.

fn main() -> std::process::ExitCode {
    resflow::cli::main(std::env::args_os(), resflow::Registry::default()).into()
}
