//! A server on stdio, in a process group that ends with Gerbang however Gerbang ends.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use gerbang_core::text::clip;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::BufReader;
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::connection::{Connection, Wire};
use super::{Audience, Shared};
use crate::wire::lines::{Line, Splitter};
use crate::wire::outbox::Outbox;

/// The group's leader. Its stdin closes when Gerbang dies, even by SIGKILL, and it then ends the group. A
/// parent-death signal would reach only the server itself, and not what `npx` or `uvx` started.
const WATCHDOG: &str = "trap '' TERM INT HUP; read _; kill -TERM 0; sleep 1; kill -KILL 0";

/// What a server from a config gets of Gerbang's environment, besides `LC_*`.
const MINIMAL_ENVIRONMENT: &[&str] = &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

/// How long a server gets to exit after its stdin closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(750);
/// How long a dead server's last output may take to arrive.
const LAST_WORDS: Duration = Duration::from_millis(200);
const LONGEST_STDERR_LINE: usize = 64 * 1024;

pub(super) struct Process {
    server: Child,
    /// While it is not reaped, the group's id cannot be reused.
    watchdog: Child,
    stdin: JoinHandle<()>,
    stdout: JoinHandle<()>,
    stderr: JoinHandle<()>,
    last_stderr: Arc<Mutex<String>>,
}

impl Process {
    pub fn spawn(
        program: &str,
        args: &[String],
        env: &[(String, String)],
        inherit_env: bool,
        cwd: &Path,
        shared: &Arc<Shared>,
    ) -> Result<(Arc<Connection>, Self), String> {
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

        let (outbox, write) = Outbox::new(stdin);
        let connection = Connection::new(shared, Wire::Stdio(outbox));
        let last_stderr = Arc::new(Mutex::default());
        let process = Self {
            server,
            watchdog,
            stdin: tokio::spawn(write),
            stdout: tokio::spawn(read_stdout(stdout, connection.clone())),
            stderr: tokio::spawn(read_stderr(stderr, shared.clone(), last_stderr.clone())),
            last_stderr,
        };
        Ok((connection, process))
    }

    /// Waits until the server can no longer answer, and says why.
    pub async fn ended(&mut self) -> String {
        tokio::select! {
            _ = self.server.wait() => {}
            _ = &mut self.stdout => {}
            _ = &mut self.stdin => {}
        }
        let how = match timeout(LAST_WORDS, self.server.wait()).await {
            Ok(Ok(status)) => format!("it exited ({status})"),
            _ => "it closed its stdin or stdout".to_owned(),
        };
        // Its children may hold the pipes open. Replies that it wrote before it died are still read.
        self.signal(Signal::KILL);
        for reader in [&mut self.stdout, &mut self.stderr] {
            if !reader.is_finished() {
                _ = timeout(LAST_WORDS, reader).await;
            }
        }
        match self.last_stderr.lock().as_str() {
            "" => how,
            line => format!("{how}. Its last line on stderr: {line}"),
        }
    }

    /// Closes its stdin, then sends SIGTERM, then ends the whole group.
    pub async fn stop(mut self) {
        self.stdin.abort();
        if timeout(GRACE, self.server.wait()).await.is_err() {
            self.signal(Signal::TERM);
            _ = timeout(GRACE, self.server.wait()).await;
        }
        self.signal(Signal::KILL);
        // The server may have left the group.
        _ = self.server.kill().await;
        _ = self.watchdog.wait().await;
        self.stdout.abort();
        if !self.stderr.is_finished() && timeout(LAST_WORDS, &mut self.stderr).await.is_err() {
            self.stderr.abort();
        }
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.watchdog.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            _ = kill_process_group(group, signal);
        }
    }
}

async fn read_stdout(stdout: ChildStdout, connection: Arc<Connection>) {
    let spec = &connection.shared.spec;
    let (mut reader, mut lines) = (BufReader::with_capacity(64 * 1024, stdout), Splitter::new(spec.limits.message));
    while let Some(line) = lines.read(&mut reader).await {
        match line {
            Line::Whole(bytes) => connection.receive(&bytes, None).await,
            Line::TooLong(outline) => connection.receive_oversized(&outline),
        }
        // While its one client is not reading, the server is not read either.
        if let Audience::Client(peer) = &spec.audience
            && let Some(stdout) = &peer.stdout
        {
            stdout.ready().await;
        }
    }
}

async fn read_stderr(stderr: ChildStderr, shared: Arc<Shared>, last: Arc<Mutex<String>>) {
    let (mut reader, mut lines) = (BufReader::new(stderr), Splitter::new(LONGEST_STDERR_LINE));
    while let Some(line) = lines.read(&mut reader).await {
        let text = String::from_utf8_lossy(match &line {
            Line::Whole(bytes) => bytes,
            Line::TooLong(outline) => outline.text(),
        });
        shared.spec.observer.stderr(text.trim_end());
        if !text.trim().is_empty() {
            *last.lock() = clip(text.trim(), 2000).into_owned();
        }
    }
}
