//! The relay on its own, and the commands that operate it.

fn main() -> std::process::ExitCode {
    framewire_relay::operator::main()
}
