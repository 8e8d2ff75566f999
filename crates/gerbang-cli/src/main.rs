fn main() -> std::process::ExitCode {
    gerbang_cli::main(std::env::args_os()).into()
}
