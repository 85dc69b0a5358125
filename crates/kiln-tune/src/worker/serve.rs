//! The worker's side: its threads and its loop.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use serde::Serialize;

use super::build;
use super::protocol::{self, Open, Opened, Request};
use super::session::Session;
use crate::capture::places;
use crate::error::{Error, Result};
use crate::timing::peak::Peak;

pub const FLAG: &str = "--kiln-worker";
pub const TIMED_OUT: i32 = 124;
const TICK: Duration = Duration::from_millis(20);
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
/// The ticks until the running kernel or compiler has had its time, or 0 if none is running. Counting ticks,
/// and not reading a clock, lets a suspended job go on.
static TICKS_LEFT: AtomicU64 = AtomicU64::new(0);

type Inbox = Receiver<(Request, Vec<Vec<u8>>)>;

/// Lets this program be its own worker process. Call it first in `main`.
///
/// [`run`](crate::run), [`bench`](crate::bench) and [`tune`](crate::tune) start the current
/// executable again for all that touches a driver. In such a process, this call does that work and
/// never returns. In any other it returns at once.
pub fn serve_if_worker() {
    IS_INSTALLED.store(true, Relaxed);
    if std::env::args_os().nth(1).is_none_or(|first| first != FLAG) {
        return;
    }
    forbid_core_dumps();
    let (requests, inbox) = mpsc::channel();
    thread::spawn(move || {
        while protocol::receive(&mut io::stdin().lock(), |_| {})
            .is_ok_and(|m| requests.send(m).is_ok())
        {}
        exit(0)
    });
    thread::spawn(|| {
        while TICKS_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) != Ok(1) {
            thread::sleep(TICK);
        }
        exit(TIMED_OUT)
    });
    for (request, files) in &inbox {
        match request {
            Request::Open(open) => {
                serve_device(&open, &inbox).unwrap_or_else(|e| reply::<()>(Err(e)))
            }
            Request::Compile { build, arch, limit } => {
                start_clock(limit);
                reply_with_blobs(build::compile(&build, &files, arch, None))
            }
            Request::Leave => leave(),
            _ => reply::<()>(Err(Error::input("no device is open"))),
        }
    }
    exit(0)
}

pub fn is_installed() -> bool {
    IS_INSTALLED.load(Relaxed)
}

/// Ends the process unless [`stop_clock`] is called in time.
pub fn start_clock(timeout: Duration) {
    let ticks = (timeout.as_secs_f64() / TICK.as_secs_f64()).ceil() as u64;
    TICKS_LEFT.store(ticks.saturating_add(1), Relaxed);
}

pub fn stop_clock() {
    TICKS_LEFT.store(0, Relaxed);
}

fn serve_device(open: &Open, inbox: &Inbox) -> Result<()> {
    let reserved = places::Reserved::new(&open.addresses);
    let device = build::open(open)?;
    let stream = device.stream()?;
    reserved.fill(&stream)?;
    let mut session = Session::new(&stream, open);
    reply(Ok(Opened {
        device: device.info().into(),
        found_addresses_taken: places::were_taken(),
    }));
    for (request, binaries) in inbox {
        let binary = binaries.first().map_or(&[][..], Vec::as_slice);
        match request {
            Request::Leave => leave(),
            Request::Open(_) => reply::<()>(Err(Error::input("a device is already open"))),
            Request::Compile { build, limit, .. } => {
                start_clock(limit);
                reply_with_blobs(build::compile(&build, &binaries, None, Some(&device)));
            }
            Request::KeepFiles => {
                session.files = binaries;
                reply(Ok(()));
            }
            Request::Prepare(plan) => reply(session.rehearse(&plan, binary)),
            Request::Expect(expectation) => reply(session.expect(*expectation, binary)),
            Request::Run {
                plan,
                repeat,
                fetch,
            } => {
                reply_with_blobs(session.run(&plan, binary, repeat, &fetch));
            }
            Request::Race { plan, best } => reply(session.race(&plan, binary, best)),
            Request::Compare { plans } => reply(session.compare(&plans, &binaries)),
            Request::Replay { plan, expected } => reply(session.replay(&plan, binary, &expected)),
            Request::Doubts => reply(Ok(session.doubts())),
            Request::Peak => {
                session.free_buffers();
                reply(Peak::measure(&stream).map_err(Error::from));
            }
        }
    }
    Ok(())
}

fn reply<T: Serialize>(answer: Result<T>) {
    reply_with_blobs(answer.map(|answer| (answer, Vec::new())));
}

fn reply_with_blobs<T: Serialize>(answer: Result<(T, Vec<Vec<u8>>)>) {
    stop_clock();
    // SAFETY: a null stream means every stream. It sends the kernels' `printf` ahead of the reply.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let blobs: Vec<_> = answer
        .iter()
        .flat_map(|(_, blobs)| blobs)
        .map(Vec::as_slice)
        .collect();
    let answer = answer.as_ref().map(|(answer, _)| answer);
    if protocol::send(&mut io::stdout().lock(), &answer, &blobs).is_err() {
        exit(0);
    }
}

/// A profiler writes its last records in an exit handler.
fn leave() -> ! {
    start_clock(TIME_TO_LEAVE);
    std::process::exit(0)
}

/// Skips the drivers' exit handlers, which would wait for an endless kernel.
fn exit(code: i32) -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(code) }
}

/// Crashes are expected here, and each dump would be as large as the buffers.
fn forbid_core_dumps() {
    #[cfg(unix)]
    // SAFETY: the pointer is to a whole `rlimit`.
    unsafe {
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
    }
}
