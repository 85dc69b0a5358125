//! The messages between the library and its server.
//!
//! A thread of the program sends a call, and then does what the server asks of it until the call
//! is done. What the server asks at other times goes to helper threads.

use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

/// The name of the link to the `kiln` command, beside the library.
pub const COMMAND: &str = "kiln";
/// The first argument that makes the command a server.
pub const SERVE: &str = "--serve-libcuda";
/// The most parameters that a driver function has.
pub const WORDS: usize = 11;

/// What a message is. Its words and bytes are given in that order.
pub mod kind {
    /// The arguments; the function's name.
    pub const CALL: u64 = 0;
    /// Opens a helper's connection.
    pub const HELLO: u64 = 1;
    /// A result; any bytes. It ends a call, or answers a request.
    pub const DONE: u64 = 2;
    /// An address and a length.
    pub const READ: u64 = 3;
    /// An address.
    pub const READ_TEXT: u64 = 4;
    /// An address; the bytes.
    pub const WRITE: u64 = 5;
    /// The bytes to keep for good.
    pub const KEEP: u64 = 6;
    /// A function and three arguments.
    pub const CALL_BACK: u64 = 7;
    /// The name of an exported function.
    pub const FIND: u64 = 8;
    /// An address and a length; the file to map there.
    pub const MAP: u64 = 9;
    /// An address and a length.
    pub const UNMAP: u64 = 10;
    /// The text.
    pub const PRINT: u64 = 11;
    /// Asks for the working folder.
    pub const FOLDER: u64 = 12;
    /// Asks for another helper.
    pub const HIRE: u64 = 13;
}

pub struct Message {
    pub kind: u64,
    pub words: [u64; WORDS],
    pub bytes: Vec<u8>,
}

pub fn send(socket: &UnixStream, kind: u64, words: &[u64], bytes: &[u8]) -> io::Result<()> {
    unsafe extern "C" {
        fn send(socket: i32, bytes: *const u8, length: usize, flags: i32) -> isize;
    }
    // A plain write would raise SIGPIPE in the program once the server is gone.
    const MSG_NOSIGNAL: i32 = 0x4000;

    let mut head = [0; WORDS + 2];
    (head[0], head[1]) = (kind, bytes.len() as u64);
    head[2..][..words.len()].copy_from_slice(words);
    let message = [head.map(u64::to_ne_bytes).as_flattened(), bytes].concat();
    let mut rest = &message[..];
    while !rest.is_empty() {
        // SAFETY: the socket is open, and the length is the slice's.
        let sent = unsafe { send(socket.as_raw_fd(), rest.as_ptr(), rest.len(), MSG_NOSIGNAL) };
        match usize::try_from(sent).map_err(|_| io::Error::last_os_error()) {
            Ok(sent) => rest = &rest[sent..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub fn receive(mut socket: &UnixStream) -> io::Result<Message> {
    let mut head = [[0; 8]; WORDS + 2];
    socket.read_exact(head.as_flattened_mut())?;
    let [kind, length, words @ ..] = head.map(u64::from_ne_bytes);
    let mut bytes = vec![0; length as usize];
    socket.read_exact(&mut bytes)?;
    Ok(Message { kind, words, bytes })
}

/// Maps a file at exactly this address, unless something is there.
pub fn map(file: &std::fs::File, address: u64, length: usize) -> bool {
    unsafe extern "C" {
        fn mmap(
            at: *mut u8,
            length: usize,
            access: i32,
            flags: i32,
            file: i32,
            offset: isize,
        ) -> *mut u8;
    }
    const READ_AND_WRITE: i32 = 3;
    const MAP_SHARED: i32 = 1;

    let wanted = std::ptr::with_exposed_provenance_mut(address as usize);
    // SAFETY: the address is only a hint, so no mapping is replaced. One at another place is new.
    unsafe {
        let got = mmap(
            wanted,
            length,
            READ_AND_WRITE,
            MAP_SHARED,
            file.as_raw_fd(),
            0,
        );
        if got != wanted && got.addr() != usize::MAX {
            unmap(got.expose_provenance() as u64, length);
        }
        got.expose_provenance() == wanted.addr()
    }
}

/// # Safety
///
/// It was mapped, and nothing uses it.
pub unsafe fn unmap(address: u64, length: usize) {
    unsafe extern "C" {
        fn munmap(at: *mut u8, length: usize) -> i32;
    }
    // SAFETY: the caller's promise.
    unsafe {
        munmap(
            std::ptr::with_exposed_provenance_mut(address as usize),
            length,
        )
    };
}
