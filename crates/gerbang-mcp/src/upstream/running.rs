//! A server's processes, in a group or a sandbox that ends with Gerbang however Gerbang ends.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use gerbang_sandbox::{Ending, FileDenials, Job, Notes, Policy, Sandbox, Wording};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::Observer;

/// The group's leader. Its stdin closes when Gerbang dies, even by SIGKILL, and it then ends the group. A
/// parent-death signal would reach only the server itself, and not what `npx` or `uvx` started.
const WATCHDOG: &str = "trap '' TERM INT HUP; read _; kill -TERM 0; sleep 1; kill -KILL 0";

/// What a server from a config gets of Gerbang's environment, besides `LC_*`.
const MINIMAL_ENVIRONMENT: &[&str] = &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

pub(super) enum Running {
    Group {
        server: Box<Child>,
        /// While it is not reaped, the group's id cannot be reused.
        watchdog: Box<Child>,
    },
    Confined(Sandbox),
}

pub(super) type Pipes = (ChildStdin, ChildStdout, ChildStderr);

impl Running {
    pub fn in_group(
        program: &str,
        args: &[String],
        env: &[(String, String)],
        inherit_env: bool,
        cwd: &Path,
    ) -> Result<(Self, Pipes), String> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "gerbang-watchdog"]).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        watchdog.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watchdog = watchdog
            .spawn()
            .map_err(|error| format!("/bin/sh, which keeps servers from being orphaned, cannot start: {error}"))?;
        let group = watchdog.id().and_then(|id| i32::try_from(id).ok()).ok_or("the watchdog has no process id")?;

        let mut command = Command::new(program);
        if !inherit_env {
            let is_minimal = |name: &str| MINIMAL_ENVIRONMENT.contains(&name) || name.starts_with("LC_");
            command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_minimal)));
        }
        command.args(args).envs(env.iter().cloned()).current_dir(cwd).process_group(group).kill_on_drop(true);
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| {
                let fix = match () {
                    () if !cwd.is_dir() => format!("Its folder {} does not exist", cwd.display()),
                    () if program.contains(' ') => {
                        "Give the program and each of its arguments as separate items".into()
                    }
                    () => "Check that it is installed, executable and on PATH".into(),
                };
                format!("`{program}` cannot start: {error}. {fix}")
            })?;
        let pipes = server.stdin.take().zip(server.stdout.take()).zip(server.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or("its pipes cannot be opened")?;
        Ok((Self::Group { server: server.into(), watchdog: watchdog.into() }, (stdin, stdout, stderr)))
    }

    pub async fn confined(
        program: &str,
        args: &[String],
        env: &[(String, String)],
        cwd: &Path,
        policy: &Policy,
        observer: Arc<dyn Observer>,
    ) -> Result<(Self, Pipes), gerbang_sandbox::Error> {
        let ((input, stdin), (stdout, output), (stderr, errors)) = (io::pipe()?, io::pipe()?, io::pipe()?);
        let pipes = (
            ChildStdin::from_std(OwnedFd::from(stdin).into())?,
            ChildStdout::from_std(OwnedFd::from(stdout).into())?,
            ChildStderr::from_std(OwnedFd::from(stderr).into())?,
        );
        let stdio = [input.into(), output.into(), errors.into()];
        let job = Job { program: program.into(), args: args.into(), env: env.into(), cwd: cwd.into(), stdio };
        let notes = Notes::new(Wording::Config, move |topic, note| observer.confined(topic, note));
        Ok((Self::Confined(Sandbox::start(policy, job, notes).await?), pipes))
    }

    pub fn denials(&self) -> Option<Arc<FileDenials>> {
        if let Self::Confined(sandbox) = self { Some(sandbox.denials()) } else { None }
    }

    /// Waits for the server to exit, and says how it did.
    pub async fn wait(&mut self) -> Option<String> {
        match self {
            Self::Group { server, .. } => server.wait().await.ok().map(|status| format!("it exited ({status})")),
            Self::Confined(sandbox) => Some(match sandbox.wait().await {
                Ending { cause: Some(cause), .. } => format!("its sandbox was ended: {cause}"),
                Ending { code, .. } => format!("it exited (exit status: {code})"),
            }),
        }
    }

    pub fn signal(&self, signal: Signal) {
        match self {
            Self::Group { watchdog, .. } => {
                if let Some(group) = watchdog.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
                    _ = kill_process_group(group, signal);
                }
            }
            Self::Confined(sandbox) if signal == Signal::KILL => sandbox.kill(),
            Self::Confined(sandbox) => sandbox.signal(signal),
        }
    }

    pub async fn end(&mut self) {
        self.signal(Signal::KILL);
        match self {
            Self::Group { server, watchdog } => {
                // The server may have left the group.
                _ = server.kill().await;
                _ = watchdog.wait().await;
            }
            Self::Confined(sandbox) => _ = sandbox.wait().await,
        }
    }
}
