//! The `isoline` command.

fn main() -> std::process::ExitCode {
    isoline::main()
}
