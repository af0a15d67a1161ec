//! Tests that apply to the output of every command.

use crate::support::*;

#[test]
fn a_closed_pipe_changes_no_exit_code() {
    let workdir = Workdir::on_moto("unread", "minimal");
    for (arguments, code) in
        [("validate", 0), ("diff", 2), ("apply --yes", 0), ("diff", 0), ("kubeconfig", 0)]
    {
        let mut command = workdir.command(arguments);
        command.stdout(std::io::pipe().unwrap().1).stderr(std::io::pipe().unwrap().1);
        assert_eq!(command.status().unwrap().code(), Some(code), "{arguments}");
    }
}

#[test]
fn directional_controls_do_not_reach_the_terminal() {
    let workdir = Workdir::new("");
    for arguments in ["validate -f left\u{202e}\u{61c}right", "left\u{202e}\u{61c}right"] {
        workdir.run(arguments, 1, &["left  right"]);
    }
}
