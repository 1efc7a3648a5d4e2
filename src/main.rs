fn main() -> std::process::ExitCode {
    tickwell::cli::main()
}
