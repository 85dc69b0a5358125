//! The process that is one program's driver. It has a thread for each of the program's.

use std::cell::RefCell;
use std::convert::Infallible;
use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::{fs, io, process, ptr, thread};

use kiln_emulator::driver::{self, Program};
use kiln_record::recording::lock;

use super::wire::{self, Message, kind};

/// Shared memory is put from here up, where neither process is likely to have anything.
const SHARED_START: u64 = 1 << 44;
/// Leaves an unmapped gap after each piece, with pages of any size.
const SHARED_STEP: u64 = 1 << 16;

thread_local! {
    /// The connection whose call this thread is making.
    static CALLER: RefCell<Option<Rc<UnixStream>>> = const { RefCell::new(None) };
}

struct Client {
    folder: PathBuf,
    /// The thread that starts helpers.
    first: Mutex<UnixStream>,
    idle_helpers: Mutex<Vec<UnixStream>>,
    new_helpers: Mutex<mpsc::Receiver<UnixStream>>,
    next_shared: AtomicU64,
}

pub fn run(folder: PathBuf) -> io::Result<Infallible> {
    detach()?;
    let first = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let path = folder.join(process::id().to_string());
    // An earlier server may have had this process's id.
    let _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path)?;
    wire::send(&first, kind::DONE, &[], path.as_os_str().as_bytes())?;

    let mut hang_up = libc::pollfd {
        fd: first.as_raw_fd(),
        events: libc::POLLRDHUP,
        revents: 0,
    };
    thread::spawn(move || {
        // SAFETY: the struct outlives the call, and its socket stays open.
        while unsafe { libc::poll(&mut hang_up, 1, -1) } < 1 {}
        process::exit(0)
    });
    let (hired, new_helpers) = mpsc::channel();
    let client = Box::leak(Box::new(Client {
        folder,
        first: first.into(),
        idle_helpers: Mutex::default(),
        new_helpers: new_helpers.into(),
        next_shared: SHARED_START.into(),
    }));
    // SAFETY: this process does nothing else.
    unsafe { driver::serve(client) };
    loop {
        let (socket, hired) = (listener.accept()?.0, hired.clone());
        thread::Builder::new().spawn(move || serve(socket, &hired))?;
    }
}

/// Leaves the program's children, its terminal's signals, and the files that it left open.
fn detach() -> io::Result<()> {
    // SAFETY: there is only this thread, and it has opened no file.
    unsafe {
        match libc::fork() {
            0 => libc::setsid(),
            -1 => return Err(io::Error::last_os_error()),
            _ => libc::_exit(0),
        };
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
    }
    Ok(())
}

fn serve(socket: UnixStream, hired: &mpsc::Sender<UnixStream>) -> io::Result<()> {
    let message = wire::receive(&socket)?;
    if message.kind == kind::HELLO {
        return hired.send(socket).map_err(io::Error::other);
    }
    let socket = Rc::new(socket);
    CALLER.set(Some(socket.clone()));
    answer_calls(&socket, message).map(drop)
}

/// Makes calls for as long as they come, and gives the first message that is none.
fn answer_calls(socket: &UnixStream, mut message: Message) -> io::Result<Message> {
    while message.kind == kind::CALL {
        let status = driver::call(&String::from_utf8_lossy(&message.bytes), &message.words);
        wire::send(socket, kind::DONE, &[status.0.into()], &[])?;
        message = wire::receive(socket)?;
    }
    Ok(message)
}

/// Sends a request, and gives its answer. A callback may call the driver before it returns.
fn exchange(socket: &UnixStream, kind: u64, words: &[u64], bytes: &[u8]) -> io::Result<Message> {
    wire::send(socket, kind, words, bytes)?;
    answer_calls(socket, wire::receive(socket)?)
}

impl Client {
    /// Asks the thread whose call this is, or else a helper. If the program is gone, so is this.
    fn ask(&self, kind: u64, words: &[u64], bytes: &[u8]) -> Message {
        let answer = match CALLER.with_borrow(Clone::clone) {
            Some(caller) => exchange(&caller, kind, words, bytes),
            None => self.helper().and_then(|helper| {
                let answer = exchange(&helper, kind, words, bytes);
                lock(&self.idle_helpers).push(helper);
                answer
            }),
        };
        answer.unwrap_or_else(|_| process::exit(0))
    }

    fn helper(&self) -> io::Result<UnixStream> {
        if let Some(helper) = lock(&self.idle_helpers).pop() {
            return Ok(helper);
        }
        if exchange(&lock(&self.first), kind::HIRE, &[], &[])?.words[0] == 0 {
            return Err(io::Error::other("the program cannot start a thread"));
        }
        lock(&self.new_helpers).recv().map_err(io::Error::other)
    }
}

// SAFETY: `share` maps the memory here, and only `unshare` unmaps it.
unsafe impl Program for Client {
    fn read(&self, address: u64, into: &mut [u8]) {
        into.copy_from_slice(
            &self
                .ask(kind::READ, &[address, into.len() as u64], &[])
                .bytes,
        );
    }

    fn read_text(&self, address: u64) -> Vec<u8> {
        self.ask(kind::READ_TEXT, &[address], &[]).bytes
    }

    fn write(&self, address: u64, bytes: &[u8]) {
        self.ask(kind::WRITE, &[address], bytes);
    }

    fn keep(&self, bytes: &[u8]) -> u64 {
        self.ask(kind::KEEP, &[], bytes).words[0]
    }

    fn call(&self, function: u64, [a, b, c]: [u64; 3]) -> u64 {
        self.ask(kind::CALL_BACK, &[function, a, b, c], &[]).words[0]
    }

    fn function(&self, name: &str) -> u64 {
        self.ask(kind::FIND, &[], name.as_bytes()).words[0]
    }

    fn share(&self, bytes: usize) -> Option<*mut u8> {
        let file = tempfile::NamedTempFile::new_in(&self.folder).ok()?;
        // Room is taken now, since a full disk would otherwise end the program at its first write.
        // SAFETY: the file is open.
        if unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes.try_into().ok()?) } != 0 {
            return None;
        }
        // After each place that is taken, the next is twice as far.
        let address = (0..24).find_map(|attempt| {
            let room = (bytes as u64).next_multiple_of(SHARED_STEP) + (SHARED_STEP << attempt);
            let address = self.next_shared.fetch_add(room, Relaxed);
            if !wire::map(file.as_file(), address, bytes) {
                return None;
            }
            let path = file.path().as_os_str().as_bytes();
            let is_mapped = self.ask(kind::MAP, &[address, bytes as u64], path).words[0] != 0;
            if !is_mapped {
                // SAFETY: it was mapped just now.
                unsafe { wire::unmap(address, bytes) };
            }
            is_mapped.then_some(address)
        });
        address.map(|address| ptr::with_exposed_provenance_mut(address as usize))
    }

    unsafe fn unshare(&self, memory: *mut u8, bytes: usize) {
        self.ask(kind::UNMAP, &[memory.addr() as u64, bytes as u64], &[]);
        // SAFETY: the caller's promise.
        unsafe { wire::unmap(memory.addr() as u64, bytes) };
    }

    fn print(&self, bytes: &[u8]) {
        self.ask(kind::PRINT, &[], bytes);
    }

    fn folder(&self) -> PathBuf {
        OsString::from_vec(self.ask(kind::FOLDER, &[], &[]).bytes).into()
    }
}
