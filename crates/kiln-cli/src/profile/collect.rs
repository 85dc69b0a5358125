//! Merges what the profiled processes send into one log and one summary, as it arrives.

use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use kiln::profile::{Entry, LogWriter};
use kiln_record::wire;
use kiln_report::{Summarizer, Summary, TraceWriter};

const BATCH: usize = 2048;
/// With no descriptor to spare, a connection waits in the socket's queue until another has closed.
const RETRY_AFTER: Duration = Duration::from_millis(10);
/// How often that is tried in a row once the program has ended.
const LAST_RETRIES: usize = 100;

pub enum Writer {
    Log(LogWriter<BufWriter<File>>),
    Trace(TraceWriter<BufWriter<File>>),
    /// Sees each entry, and writes no log.
    Watcher(Box<dyn FnMut(&Entry) + Send>),
}

struct Output {
    writer: Writer,
    /// After a failure, such as a full disk, only the summary goes on.
    written: io::Result<()>,
    summarizer: Summarizer,
    has_work: bool,
    /// Whether a note already says why nothing was recorded.
    is_explained: bool,
}

impl Output {
    fn add(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.summarizer.add(entry);
            self.has_work |= matches!(entry, Entry::Record(record) if record.kind.is_on_device());
            self.is_explained |=
                matches!(entry, Entry::Note(note) if note.contains("not recorded"));
        }
        if self.written.is_ok() {
            let mut entries = entries.iter();
            self.written = match &mut self.writer {
                Writer::Log(log) => entries
                    .try_for_each(|e| log.write(e))
                    .and_then(|()| log.flush()),
                Writer::Trace(log) => entries
                    .try_for_each(|e| log.write(e))
                    .and_then(|()| log.flush()),
                Writer::Watcher(watch) => {
                    entries.for_each(watch);
                    Ok(())
                }
            };
        }
    }
}

pub struct Collector {
    listener: Arc<UnixListener>,
    is_ending: Arc<AtomicBool>,
    batches: SyncSender<Vec<Entry>>,
    acceptor: JoinHandle<Vec<Weak<UnixStream>>>,
    output: JoinHandle<Output>,
}

impl Collector {
    pub fn start(listener: UnixListener, writer: Writer) -> Self {
        let (batches, inbox) = sync_channel::<Vec<Entry>>(8);
        let output = thread::spawn(move || {
            let mut output = Output {
                writer,
                written: Ok(()),
                summarizer: Summarizer::new(),
                has_work: false,
                is_explained: false,
            };
            inbox.iter().for_each(|batch| output.add(&batch));
            output
        });
        allow_more_files();
        let (listener, is_ending) = (Arc::new(listener), Arc::new(AtomicBool::new(false)));
        let (incoming, sender, ending) = (listener.clone(), batches.clone(), is_ending.clone());
        let acceptor = thread::spawn(move || accept(&incoming, &sender, &ending));
        Self {
            listener,
            is_ending,
            batches,
            acceptor,
            output,
        }
    }

    pub fn add(&self, entry: Entry) {
        let _ = self.batches.send(vec![entry]);
    }

    /// Takes what was sent so far, without waiting for processes that the program left running.
    /// If there is nothing, `why_nothing` is told how many processes connected.
    pub fn finish(
        self,
        why_nothing: impl FnOnce(usize) -> &'static str,
    ) -> (Summary, io::Result<()>) {
        self.is_ending.store(true, Relaxed);
        // Shutting a socket's reading side lets what is queued be read, and then ends the reader.
        // SAFETY: the listener is open.
        unsafe { libc::shutdown(self.listener.as_raw_fd(), libc::SHUT_RD) };
        let streams = joined(self.acceptor);
        for stream in streams.iter().filter_map(Weak::upgrade) {
            let _ = stream.shutdown(Shutdown::Read);
        }
        drop(self.batches);
        let mut output = joined(self.output);
        if !output.has_work && !output.is_explained {
            output.add(&[Entry::Note(why_nothing(streams.len()).into())]);
        }
        output.add(&[Entry::End]);
        (output.summarizer.finish(), output.written)
    }
}

/// Each process takes a descriptor. The program has started, and so keeps the limit that it had.
fn allow_more_files() {
    // SAFETY: zero is valid for the struct, which outlives both calls.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// Starts a reader for each process, until the listener is shut and its queue is empty.
fn accept(
    listener: &UnixListener,
    batches: &SyncSender<Vec<Entry>>,
    is_ending: &AtomicBool,
) -> Vec<Weak<UnixStream>> {
    let give_up = |error| {
        let cause =
            format!("some processes could not be heard, so their records are missing: {error}");
        _ = batches.send(vec![Entry::Incomplete(cause)]);
    };
    let (mut streams, mut retries) = (Vec::new(), 0);
    loop {
        match listener.accept() {
            Ok((stream, _)) => {
                let (stream, sender) = (Arc::new(stream), batches.clone());
                streams.push(Arc::downgrade(&stream));
                let reader = thread::Builder::new().spawn(move || receive(&stream, &sender));
                reader.map_or_else(give_up, drop);
                retries = 0;
            }
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => return streams,
            Err(error) if retries == LAST_RETRIES => {
                give_up(error);
                return streams;
            }
            Err(_) => {
                retries += usize::from(is_ending.load(Relaxed));
                thread::sleep(RETRY_AFTER);
            }
        }
    }
}

fn joined<T>(thread: JoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn receive(stream: &UnixStream, batches: &SyncSender<Vec<Entry>>) {
    let Ok(mut decoder) = wire::Decoder::new(BufReader::with_capacity(1 << 17, stream)) else {
        return;
    };
    let mut batch = Vec::new();
    loop {
        match decoder.message().map(Entry::from) {
            Ok(Entry::End) => break,
            Ok(entry) => batch.push(entry),
            Err(_) => {
                batch.push(Entry::Incomplete(format!(
                    "process {} crashed, skipped its exit handlers or is still running, so its last \
                     records may be missing",
                    decoder.process
                )));
                break;
            }
        }
        if batch.len() == BATCH || decoder.input.buffer().is_empty() {
            let _ = batches.send(std::mem::take(&mut batch));
        }
    }
    let _ = batches.send(batch);
}
