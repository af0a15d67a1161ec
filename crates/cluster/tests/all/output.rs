//! What holds for the output of every command.

use crate::support::*;

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let desk = Desk::on_moto("unread", "minimal");
    for (arguments, code) in
        [("validate", 0), ("diff", 2), ("apply --yes", 0), ("diff", 0), ("kubeconfig", 0)]
    {
        let mut command = desk.command(arguments);
        command.stdout(std::io::pipe().unwrap().1).stderr(std::io::pipe().unwrap().1);
        assert_eq!(command.status().unwrap().code(), Some(code), "{arguments}");
    }
}
