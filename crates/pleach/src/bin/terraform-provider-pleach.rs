fn main() -> std::process::ExitCode {
    pleach_terraform::main()
}
