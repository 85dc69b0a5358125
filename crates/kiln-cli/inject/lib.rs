//! The library that `kiln profile` has drivers load into the program that it profiles.
//!
//! The CUDA driver loads it through `CUDA_INJECTION64_PATH`, the OpenCL loader through
//! `OPENCL_LAYERS`, and NVTX through `NVTX_INJECTION64_PATH`. Whichever comes first connects to
//! the command's socket, and messages go there as they become known. Nothing here may stop the
//! program: after any failure, it runs on unprofiled.
//!
//! `kiln capture` injects it too, and then it also does what is in `capture`.
//!
//! `build.rs` compiles this with plain rustc, so it can use only `std` and `kiln_record`.

#![cfg(target_os = "linux")]

mod capture;
mod cuda;
mod endings;
mod layer;
mod nvtx;

use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use kiln_record::{Message, recording, wire};

/// Connects to the command and opens the recording, the first time. Returns whether that worked.
fn connect() -> bool {
    static CONNECTED: OnceLock<bool> = OnceLock::new();
    *CONNECTED.get_or_init(|| {
        let Some(socket) = open_socket() else {
            return false;
        };
        let mut open = true;
        let mut encoder = wire::Encoder::default();
        recording::begin(Box::new(move |messages| {
            open = open && send(&socket, encoder.encode(messages));
        }));
        recording::finish_at_exit();
        recording::on_work_after_fork(tell_of_fork);
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        endings::watch();
        recording::set_recording(std::env::var_os(wire::PAUSED).is_none());
        true
    })
}

fn open_socket() -> Option<UnixStream> {
    let process = std::process::id();
    match UnixStream::connect(std::env::var_os(wire::SOCKET)?) {
        Ok(socket) => send(&socket, &process.to_le_bytes()).then_some(socket),
        // The command has ended, and has left this process running.
        Err(error)
            if [ErrorKind::NotFound, ErrorKind::ConnectionRefused].contains(&error.kind()) =>
        {
            None
        }
        Err(error) => {
            _ = writeln!(
                io::stderr(),
                "warning: kiln cannot profile process {process}: {error}"
            );
            None
        }
    }
}

fn tell_of_fork() {
    let note = Message::Note(format!(
        "process {} is not recorded: it was forked after its parent had started a driver; \
         in Python, start it with `spawn`",
        std::process::id()
    ));
    if let Some(socket) = open_socket() {
        send(
            &socket,
            wire::Encoder::default().encode(&[note, Message::End]),
        );
    }
}

/// Sends all the bytes, or returns false. A plain write would raise SIGPIPE in the program once the command is gone.
fn send(socket: &UnixStream, mut bytes: &[u8]) -> bool {
    unsafe extern "C" {
        fn send(socket: i32, bytes: *const u8, length: usize, flags: i32) -> isize;
    }
    const MSG_NOSIGNAL: i32 = 0x4000;
    while !bytes.is_empty() {
        // SAFETY: the socket is open, and the length is the slice's.
        let sent = unsafe {
            send(
                socket.as_raw_fd(),
                bytes.as_ptr(),
                bytes.len(),
                MSG_NOSIGNAL,
            )
        };
        match usize::try_from(sent) {
            Ok(sent) => bytes = &bytes[sent..],
            Err(_) if io::Error::last_os_error().kind() == ErrorKind::Interrupted => {}
            Err(_) => return false,
        }
    }
    true
}
