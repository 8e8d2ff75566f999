//! What the sandbox costs: at the start, on each call, and on a download.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::contender::Transport::Stdio;
use crate::contender::{Contender, GERBANG, Kind};
use crate::{ROUNDS, Result, TURN, download, median};

const STARTS: usize = 200;
const TRUE: &str = "/usr/bin/true";
/// Stands in for bubblewrap once, to learn the mounts.
const RECORDER: &str = "#!/bin/sh\nprintf '%s\\0' \"$@\" > \"$0.arguments\"\n";

pub async fn run() -> Result<()> {
    start_up()?;
    calls().await?;
    download::compare()
}

fn start_up() -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let work = folder.path().join("work");
    std::fs::create_dir_all(work.join(".git"))?;
    let gerbang = || {
        let mut command = Command::new(GERBANG);
        command.args(["sandbox", "--write", ".", "--", TRUE]).current_dir(&work).env("XDG_DATA_HOME", folder.path());
        command
    };
    let mut bare = Command::new("bwrap");
    bare.args(mounts(gerbang(), folder.path())?).arg(TRUE);
    let mut field = [Command::new(TRUE), bare, gerbang()].map(|command| (command, Vec::new()));
    for _ in 0..STARTS {
        for (command, times) in &mut field {
            // Bubblewrap reads the text of /etc/hosts from there.
            command.stdout(File::open("/dev/null")?);
            let start = Instant::now();
            if !command.status()?.success() {
                return Err(format!("{command:?} failed").into());
            }
            times.push(start.elapsed());
        }
    }
    let [plain, bare, gerbang] = field.map(|(_, times)| median(times).as_secs_f64() * 1e3);
    println!("\n## Sandbox, start-up\n\n| | p50 ms | added ms |\n|---|--:|--:|");
    for (name, time) in [("unconfined", plain), ("bare bubblewrap", bare), ("gerbang sandbox", gerbang)] {
        println!("| {name} | {time:.2} | {:.2} |", time - plain);
    }
    println!("\nGerbang / bare bubblewrap: added time {:.2}", (gerbang - plain) / (bare - plain));
    Ok(())
}

/// The arguments that Gerbang gives bubblewrap, up to the command.
fn mounts(mut gerbang: Command, folder: &Path) -> Result<Vec<String>> {
    let recorder = folder.join("bwrap");
    std::fs::write(&recorder, RECORDER)?;
    std::fs::set_permissions(&recorder, std::fs::Permissions::from_mode(0o755))?;
    gerbang.env("PATH", folder).output()?;
    let recorded = std::fs::read_to_string(recorder.with_extension("arguments"))?;
    Ok(recorded.split('\0').take_while(|word| *word != "--").map(Into::into).collect())
}

async fn calls() -> Result<()> {
    // The difference between the two that are alike is the noise.
    let mut field = Vec::new();
    for kind in [Kind::Gerbang, Kind::Sandboxed, Kind::Gerbang] {
        let mut contender = Contender::start(kind, Stdio, Stdio).await?;
        contender.client.latencies(TURN / 2).await?;
        field.push((contender, Vec::<Duration>::new()));
    }
    for _ in 0..ROUNDS * 5 {
        for (contender, times) in &mut field {
            times.extend(contender.client.latencies(TURN / 5).await?);
        }
    }
    println!("\n## Sandbox, a read from stdio to stdio\n\n| | p50 µs | p99 µs | peak MB |\n|---|--:|--:|--:|");
    tokio::time::sleep(TURN / 5).await;
    for (contender, mut times) in field {
        contender.check_log().await?;
        times.sort();
        let [p50, p99] = [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e6);
        println!("| {} | {p50:.1} | {p99:.0} | {:.1} |", contender.kind.name(), contender.memory()?);
    }
    Ok(())
}
