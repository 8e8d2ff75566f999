//! A large download from a loopback server: directly, and from a sandbox through the proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::contender::{GERBANG, peak_kilobytes};
use crate::median;
use crate::{ROUNDS, Result};

const PIECE: usize = 256 << 10;
/// Memory is constant if it is the same for both.
const SIZES: [usize; 2] = [64 << 20, 2 << 30];
/// A tunnel is how https travels.
const ROUTES: [&str; 3] = ["direct", "tunnel", "http"];

pub fn compare() -> Result<()> {
    println!("\n## Sandbox, a download\n\n| MiB | route | MB/s | of direct | peak MB |\n|--:|---|--:|--:|--:|");
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    for size in SIZES {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let port = listener.local_addr()?.port();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| _ = send(&socket, size)));
        let mut field = ROUTES.map(|route| (route, Vec::new(), 0_f64));
        for _ in 0..ROUNDS {
            for (route, rates, peak) in &mut field {
                let (rate, memory) = measure(port, route, size, folder.path())?;
                rates.push(rate);
                *peak = peak.max(memory);
            }
        }
        let figures = field.map(|(route, rates, peak)| (route, median(rates), peak));
        for (route, rate, peak) in figures {
            println!("| {} | {route} | {rate:.0} | {:.2} | {peak:.1} |", size >> 20, rate / figures[0].1);
        }
    }
    Ok(())
}

/// Prints the bytes that it got and the seconds that they took, and stays until its stdin closes.
pub fn client(port: u16, route: &str) -> Result<()> {
    let (server, start) = (format!("127.0.0.1:{port}"), Instant::now());
    let first = if route == "direct" { server.clone() } else { std::env::var("HTTP_PROXY")?.replace("http://", "") };
    let mut socket = BufReader::new(TcpStream::connect(first)?);
    let mut request = |line: String| -> Result<()> {
        socket.get_mut().write_all(format!("{line} HTTP/1.1\r\nHost: {server}\r\n\r\n").as_bytes())?;
        let status = read_head(&mut socket)?;
        if status.contains(" 200") { Ok(()) } else { Err(status.into()) }
    };
    if route == "tunnel" {
        request(format!("CONNECT {server}"))?;
    }
    request(if route == "http" { format!("GET http://{server}/") } else { "GET /".into() })?;
    let (mut piece, mut size) = (vec![0; PIECE], 0);
    // The body is zeros, and ends with a one.
    while let length @ 1.. = socket.read(&mut piece)? {
        size += length;
        if piece[length - 1] == 1 {
            break;
        }
    }
    println!("{size} {}", start.elapsed().as_secs_f64());
    Ok(std::io::stdin().read_line(&mut String::new()).map(drop)?)
}

/// Megabytes a second, and the peak megabytes of Gerbang, or of the client if it is alone.
fn measure(port: u16, route: &str, size: usize, folder: &Path) -> Result<(f64, f64)> {
    let own = std::env::current_exe()?;
    let mut command = Command::new(if route == "direct" { &own } else { Path::new(GERBANG) });
    if route != "direct" {
        command.args(["sandbox", "--network", &format!("http://127.0.0.1:{port}"), "--"]).arg(&own);
    }
    command.args(["download", &port.to_string(), route]).current_dir(folder).env("XDG_DATA_HOME", folder);
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut line = String::new();
    BufReader::new(process.stdout.take().ok_or("no stdout")?).read_line(&mut line)?;
    let peak = peak_kilobytes(format!("/proc/{}", process.id()).as_ref());
    process.wait()?;
    let seconds =
        line.trim().strip_prefix(&format!("{size} ")).ok_or(format!("a wrong download by {route}: {line}"))?;
    Ok((size as f64 / 1e6 / seconds.parse::<f64>()?, peak? / 1024.0))
}

fn send(mut socket: &TcpStream, size: usize) -> Result<()> {
    read_head(&mut BufReader::new(socket))?;
    socket.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n").as_bytes())?;
    let mut piece = vec![0; PIECE];
    (1..size / PIECE).try_for_each(|_| socket.write_all(&piece))?;
    piece[PIECE - 1] = 1;
    Ok(socket.write_all(&piece)?)
}

/// Returns its first line.
fn read_head(socket: &mut impl BufRead) -> Result<String> {
    let lines = socket.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    Ok(lines.collect::<std::io::Result<Vec<_>>>()?.into_iter().next().unwrap_or_default())
}
