//! The program's side of `kiln capture`.
//!
//! It offers launches to the command by name. At the one that the command wants, it holds the
//! program still and reads what the command asks for, once before the kernel and once after. The
//! command finds the pointers and knows the formats. After any failure, the program runs on.

pub mod cuda;
mod device;
mod driver;
mod graph;
pub mod opencl;
mod python;
#[allow(dead_code, reason = "the command uses the rest")]
mod wire;

use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, io, process, thread};

use kiln_record::recording::lock;
use wire::{Launch, Message, answer, kind};

/// What went wrong, for the command to show.
type Result<T = ()> = std::result::Result<T, String>;

static IS_FINISHED: AtomicBool = AtomicBool::new(false);
/// Whether each kernel is sought.
static KNOWN: Mutex<BTreeMap<Vec<u8>, bool>> = Mutex::new(BTreeMap::new());

/// Whether the program runs under `kiln capture`.
pub fn is_asked_for() -> bool {
    env::var_os(wire::SOCKET).is_some()
}

fn is_finished() -> bool {
    IS_FINISHED.load(Relaxed)
}

/// Answers the command's requests about one launch's device.
trait Reader {
    fn answer(&self, request: &Message) -> Result<Message>;
}

struct Connection(UnixStream);

impl Connection {
    /// Without the command there is nothing left to do.
    fn open() -> Option<Self> {
        let socket = env::var_os(wire::SOCKET).and_then(|path| UnixStream::connect(path).ok());
        let socket = socket.filter(|socket| crate::send(socket, &process::id().to_le_bytes()));
        IS_FINISHED.fetch_or(socket.is_none(), Relaxed);
        socket.map(Self)
    }

    /// Sends a message, serves the requests that follow, and gives the command's last word.
    fn tell(&self, mut message: Message, reader: Option<&dyn Reader>) -> Option<u64> {
        loop {
            let write = |bytes: &[u8]| match crate::send(&self.0, bytes) {
                true => Ok(()),
                false => Err(io::ErrorKind::BrokenPipe.into()),
            };
            message.send(write).ok()?;
            let request = Message::receive(&self.0).ok()?;
            let answer = match request.kind {
                kind::DONE => return Some(request.word(0)),
                kind::PYTHON => python::run(request.part(0)).map(|()| Message::default()),
                _ => reader?.answer(&request),
            };
            message = answer.unwrap_or_else(|why| failure(&why));
        }
    }

    /// Returns whether the command also wants to see the launch's end.
    fn before(&self, launch: Launch, reader: &dyn Reader) -> bool {
        self.tell(launch.into(), Some(reader)) == Some(1)
    }

    fn after(&self, reader: &dyn Reader) {
        self.tell(Message::new(kind::AFTER, &[], &[]), Some(reader));
    }

    /// Passes a failure on to the command.
    fn check<T>(&self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|why| self.tell(failure(&why), None)).ok()
    }
}

fn failure(why: &str) -> Message {
    Message::new(kind::FAILED, &[], &[why.as_bytes()])
}

/// Tells the command one thing.
fn tell(kind: u64, words: &[u64], parts: &[&[u8]]) -> Option<u64> {
    Connection::open()?.tell(Message::new(kind, words, parts), None)
}

/// Whether a kernel has the name that is sought. The command is asked once for each.
fn is_sought(symbol: &[u8]) -> bool {
    if let Some(&known) = lock(&KNOWN).get(symbol) {
        return known;
    }
    let said = tell(kind::NAME, &[], &[symbol]);
    IS_FINISHED.fetch_or(said == Some(answer::FINISHED), Relaxed);
    lock(&KNOWN).insert(symbol.to_vec(), said == Some(answer::WANTED));
    said == Some(answer::WANTED)
}

/// Offers a launch, and gives the connection for it if the command wants it.
fn offer(symbol: &[u8]) -> Option<Connection> {
    if is_finished() || !is_sought(symbol) {
        return None;
    }
    let connection = Connection::open()?;
    let said = connection.tell(Message::new(kind::OFFER, &[], &[symbol]), None)?;
    IS_FINISHED.fetch_or(said == answer::FINISHED, Relaxed);
    if said == answer::OTHER_KERNEL {
        lock(&KNOWN).insert(symbol.to_vec(), false);
    }
    (said == answer::WANTED).then_some(connection)
}

fn patience() -> Duration {
    let given = env::var(wire::PATIENCE).ok();
    Duration::from_millis(given.and_then(|text| text.parse().ok()).unwrap_or(10_000))
}

fn out_of_patience() -> String {
    format!(
        "it, or the work ahead of it, did not end in {:?}; `--timeout` allows more, unless that \
         work waits for the program itself",
        patience()
    )
}

/// Waits for the device. A blocking call could wait for ever, for what this thread is yet to do.
fn wait_until(mut is_done: impl FnMut() -> Result<bool>) -> Result {
    let (started, patience) = (Instant::now(), patience());
    while !is_done()? {
        if started.elapsed() > patience {
            return Err(out_of_patience());
        }
        thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}

fn bytes_answer(parts: Vec<Vec<u8>>) -> Message {
    Message {
        parts,
        ..Message::default()
    }
}
