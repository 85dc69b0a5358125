//! Merges what the profiled processes send into one log and one summary, as it arrives.

use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use kiln::profile::{Entry, LogWriter};
use kiln_record::wire;
use kiln_report::{Summarizer, Summary, TraceWriter};

const BATCH: usize = 2048;

pub enum Writer {
    Log(LogWriter<BufWriter<File>>),
    Trace(TraceWriter<BufWriter<File>>),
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
            };
        }
    }
}

pub struct Collector {
    listener: Arc<UnixListener>,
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
        let listener = Arc::new(listener);
        let (incoming, sender) = (listener.clone(), batches.clone());
        let acceptor = thread::spawn(move || {
            let serve = |stream| {
                let (stream, sender) = (Arc::new(stream), sender.clone());
                let handle = Arc::downgrade(&stream);
                thread::spawn(move || receive(&stream, &sender));
                handle
            };
            incoming
                .incoming()
                .map_while(Result::ok)
                .map(serve)
                .collect()
        });
        Self {
            listener,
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
