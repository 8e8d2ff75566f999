//! A write through Gerbang on stdio, beside bare SQLite commits on the same disk.

use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::contender::Transport::Stdio;
use crate::contender::{Contender, Kind};
use crate::{ROUNDS, Result, TURN, median};

const WRITERS: u64 = 64;
const FULL_STORE: u64 = 1_000_000;

#[derive(Default)]
struct Samples {
    latencies: Vec<Duration>,
    alone: Vec<f64>,
    together: Vec<f64>,
    /// The cores that the gateway kept busy for all the writers.
    cores: Vec<f64>,
}

pub async fn run() -> Result<()> {
    println!("\n## Writes\n");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let bare = Connection::open(folder.path().join("bare.db"))?;
    bare.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE rows (text TEXT)")?;
    let (mut direct, mut full) = (writer(Kind::Direct).await?, writer(Kind::Gerbang).await?);
    let filled = std::env::var("FULL_STORE").map_or(Ok(FULL_STORE), |calls| calls.parse())?;
    while full.client.calls < filled {
        full.client.saturate(WRITERS, TURN).await?;
    }
    let (mut commits, mut unguarded) = (Vec::new(), Vec::new());
    let (mut on_empty, mut on_full) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        commits.extend(commit(&bare)?);
        unguarded.extend(direct.client.latencies(TURN).await?);
        let mut empty = writer(Kind::Gerbang).await?;
        // Until its write-ahead log has reached its size, each commit also has to grow the file.
        empty.client.latencies(TURN / 2).await?;
        on_empty.take(&mut empty).await?;
        empty.check_log().await?;
        on_full.take(&mut full).await?;
    }
    full.check_log().await?;
    let micros = |times: Vec<Duration>| median(times).as_secs_f64() * 1e6;
    let (commit, unguarded) = (micros(commits), micros(unguarded));
    println!("A bare commit takes {commit:.0} µs, and a direct call {unguarded:.0} µs.\n");
    println!("| Store | added µs | in commits | 1 writer/s | {WRITERS} writers/s | ratio | cores used |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let [empty, full] =
        [("empty".into(), on_empty), (format!("{filled} calls"), on_full)].map(|(name, it): (String, _)| {
            let (added, alone, together) = (micros(it.latencies) - unguarded, median(it.alone), median(it.together));
            let (in_commits, ratio, cores) = (added / commit, together / alone, median(it.cores));
            println!(
                "| {name} | {added:.0} | {in_commits:.2} | {alone:.0} | {together:.0} | {ratio:.1} | {cores:.2} |"
            );
            (added, together)
        });
    println!("\nFull / empty: added latency {:.2}, throughput {:.2}", full.0 / empty.0, full.1 / empty.1);
    Ok(())
}

impl Samples {
    async fn take(&mut self, gateway: &mut Contender) -> Result<()> {
        let times = gateway.client.latencies(TURN).await?;
        self.alone.push(times.len() as f64 / times.iter().sum::<Duration>().as_secs_f64());
        self.latencies.extend(times);
        let cpu_before = gateway.cpu()?;
        let (calls, took) = gateway.client.saturate(WRITERS, TURN).await?;
        self.together.push(calls as f64 / took.as_secs_f64());
        self.cores.push((gateway.cpu()? - cpu_before).as_secs_f64() / took.as_secs_f64());
        Ok(())
    }
}

async fn writer(kind: Kind) -> Result<Contender> {
    let mut contender = Contender::start(kind, Stdio, Stdio).await?;
    contender.client.tool = "reserve";
    Ok(contender)
}

/// The times of transactions that each insert one short row.
fn commit(bare: &Connection) -> Result<Vec<Duration>> {
    let (mut insert, end, mut times) =
        (bare.prepare("INSERT INTO rows VALUES ('pelangi')")?, Instant::now() + TURN, Vec::new());
    while Instant::now() < end {
        let start = Instant::now();
        insert.execute([])?;
        times.push(start.elapsed());
    }
    Ok(times)
}
