//! Runs a kubeconfig's credential plugin.

use std::io::{ErrorKind, IsTerminal, Read, Write};
use std::process::{Command, Stdio};

use pleach_core::json::text;
use pleach_core::sanitize::sanitize_lines;
use serde_json::{Value, json};

use crate::kubeconfig::{AuthProvider, Exec};

/// Passes on what a plugin says, such as where to log in, and returns its last line.
fn relay(mut from: impl Read) -> String {
    let mut said = String::new();
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let part = sanitize_lines(&String::from_utf8_lossy(&buffer[..length]));
        let _ = std::io::stderr().write_all(part.as_bytes());
        said = said.split_inclusive('\n').next_back().unwrap_or_default().to_owned() + &part;
    }
    said.lines().last().unwrap_or_default().into()
}

/// Returns what the command prints. Errors name the program alone, because its arguments may be secret.
fn output(command: &mut Command, install_hint: Option<&str>) -> Result<Vec<u8>, String> {
    let program = command.get_program().display().to_string();
    let errors = if std::io::stderr().is_terminal() { Stdio::inherit() } else { Stdio::piped() };
    let mut child = command.stdout(Stdio::piped()).stderr(errors).spawn().map_err(|error| {
        if error.kind() != ErrorKind::NotFound {
            return format!("its credential program {program} cannot be run: {error}");
        }
        let hint =
            install_hint.map(|hint| format!(" ({})", Vec::from_iter(hint.split_whitespace()).join(" ")));
        format!("its credential program {program} was not found{}", hint.unwrap_or_default())
    })?;
    let relayed = child.stderr.take().map(|stderr| std::thread::spawn(|| relay(stderr)));
    let output = child.wait_with_output().map_err(|error| format!("cannot wait for {program}: {error}"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = relayed.and_then(|thread| thread.join().ok()).filter(|line| !line.is_empty());
    let said = said.map(|line| format!(": {line}")).unwrap_or_default();
    Err(format!("its credential program ended with {}{said}", output.status))
}

/// Returns the `status` of the plugin's ExecCredential. `cluster` is what `provideClusterInfo` gives it.
pub fn run(exec: &Exec, cluster: &Value) -> Result<Value, String> {
    let program = exec.command.get().ok_or("its exec section has no command")?;
    let is_interactive = match (exec.interactive_mode.get(), std::io::stdin().is_terminal()) {
        (Some("Always"), false) => {
            return Err(format!("its credential program {program} needs a terminal, by interactiveMode"));
        }
        (mode, is_terminal) => is_terminal && mode != Some("Never"),
    };
    let mut request = json!({
        "apiVersion": exec.api_version.get(),
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if exec.provide_cluster_info == Some(true) {
        request["spec"]["cluster"] = cluster.clone();
    }
    let variables = exec.env.iter().flatten();
    let mut command = Command::new(program);
    command
        .args(exec.args.iter().flatten())
        .envs(variables.map(|variable| (&variable.name, variable.value.get().unwrap_or_default())))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    let printed = output(&mut command, exec.install_hint.get())?;
    let status = serde_saphyr::from_slice::<Value>(&printed).unwrap_or_default()["status"].clone();
    if ["token", "clientCertificateData"].iter().all(|field| text(&status[field]).is_empty()) {
        return Err("its credential program did not print an ExecCredential".into());
    }
    Ok(status)
}

/// Returns the token of the auth provider `gcp`, which kubectl had until 1.26, as the `status` of an
/// ExecCredential.
pub fn run_gcp(provider: &AuthProvider) -> Result<Value, String> {
    let is_current = provider
        .get("expiry")
        .and_then(|time| time.parse::<jiff::Timestamp>().ok())
        .is_some_and(|time| time > jiff::Timestamp::now());
    if let Some(token) = provider.get("id-token").or(provider.get("access-token").filter(|_| is_current)) {
        return Ok(json!({"token": token}));
    }
    let program = provider.get("cmd-path").ok_or("the auth-provider gcp has no cmd-path; use exec")?;
    let arguments = provider.get("cmd-args").unwrap_or_default().split_whitespace();
    let printed = output(Command::new(program).args(arguments).stdin(Stdio::null()), None)?;
    let Some(key) = provider.get("token-key") else {
        return Ok(json!({"token": String::from_utf8_lossy(&printed)}));
    };
    let reply: Value = serde_json::from_slice(&printed).unwrap_or_default();
    let path = key.trim_matches(['{', '}', '$', '.']).split('.');
    let token = path.fold(&reply, |value, field| &value[field]).as_str();
    Ok(json!({"token": token.ok_or("its credential program printed nothing at the token-key")?}))
}
