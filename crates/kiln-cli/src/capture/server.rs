//! Listens to the injected library in each of the program's processes.

use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, bail};
use kiln_record::recording::lock;

use super::code::Images;
use super::search::{Fit, Search};
use super::take::{self, Taken};
use super::wire::{Message, answer, kind};

/// What the connections share.
pub struct Server {
    pub search: Mutex<Search>,
    pub images: Images,
    /// For files that last only while the program runs.
    pub scratch: PathBuf,
    /// Where a capture's folder is made.
    pub drafts: PathBuf,
    pub max_bytes: u64,
    /// The launch that was taken, with how well its name fits. It is locked while one is taken.
    pub taken: Mutex<Option<(Fit, anyhow::Result<Taken>)>>,
    pub notes: Mutex<Vec<String>>,
}

/// A thread of the program, which waits for what it is told.
pub struct Program {
    socket: UnixStream,
    pub process: u32,
}

impl Program {
    fn send(&self, message: Message) -> io::Result<()> {
        message.send(|bytes| (&self.socket).write_all(bytes))
    }

    pub fn receive(&self) -> anyhow::Result<Message> {
        let message = Message::receive(&self.socket).ok();
        let message = message.context("the program ended while it was read")?;
        if message.kind == kind::FAILED {
            bail!("{}", String::from_utf8_lossy(message.part(0)));
        }
        Ok(message)
    }

    pub fn ask(&self, kind: u64, words: &[u64], parts: &[&[u8]]) -> anyhow::Result<Message> {
        // If the program is gone, receiving says so.
        let _ = self.send(Message::new(kind, words, parts));
        self.receive()
    }

    /// Lets the thread go on.
    pub fn release(&self, answer: u64) {
        let _ = self.send(Message::new(kind::DONE, &[answer], &[]));
    }
}

impl Server {
    /// Serves until this process ends.
    pub fn start(self: &Arc<Self>, listener: UnixListener) {
        let server = self.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let server = server.clone();
                let _ = thread::Builder::new().spawn(move || server.serve(socket));
            }
        });
    }

    pub fn note(&self, note: String) {
        let mut notes = lock(&self.notes);
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    fn serve(&self, mut socket: UnixStream) -> anyhow::Result<()> {
        let mut process = [0; 4];
        socket.read_exact(&mut process)?;
        let process = u32::from_le_bytes(process);
        let program = Program { socket, process };
        let message = program.receive()?;
        let text = || String::from_utf8_lossy(message.part(0)).into_owned();
        let mut said = 0;
        match message.kind {
            kind::NAME => said = lock(&self.search).is_sought(&text()),
            kind::IMAGE => self.images.add(process, message.word(0), message.part(0)),
            kind::OWNER => self
                .images
                .assign(process, message.word(0), &message.words[1..]),
            kind::NOTE => self.note(text()),
            _ => {
                let mut search = lock(&self.search);
                said = search.offer(&text());
                if said == answer::WANTED {
                    let fit = search.best();
                    drop(search);
                    let mut taken = lock(&self.taken);
                    // A better launch may have come in between.
                    if taken.as_ref().is_none_or(|(other, _)| *other < fit) {
                        *taken = Some((fit, take::take(self, &program)));
                    }
                    said = 0;
                }
            }
        }
        program.release(said);
        Ok(())
    }
}
