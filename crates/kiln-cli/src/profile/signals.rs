//! Makes `kiln profile` transparent to signals and to the program's exit status.

use std::ffi::{c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::{io, mem, ptr};

use libc::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

const FORWARDED: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

static CHILD: AtomicI32 = AtomicI32::new(0);
/// A signal that came while the program was being started.
static EARLY: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes the signal's details, and `kill` may be called in a handler.
    unsafe {
        // The terminal sends its keys' signals to the program too, which should get only one.
        let from_keyboard =
            (*info).si_code == libc::SI_KERNEL && [SIGINT, SIGQUIT].contains(&signal);
        match CHILD.load(SeqCst) {
            0 => EARLY.store(signal, SeqCst),
            child if !from_keyboard => _ = libc::kill(child, signal),
            _ => {}
        }
    }
}

pub fn spawn_and_forward(command: &mut Command) -> io::Result<Child> {
    for signal in FORWARDED {
        // SAFETY: zero is valid for the struct, and the handler is safe to run at any moment.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            // What was ignored, as under nohup, stays so, and the program inherits that.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = forward as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
    let child = command.spawn()?;
    CHILD.store(child.id() as i32, SeqCst);
    // SAFETY: the child has not been waited for, so the id is still its own. Signal 0 does nothing.
    unsafe { libc::kill(child.id() as i32, EARLY.load(SeqCst)) };
    Ok(child)
}

/// Signals are held off from here on, for the moment that it takes to close the log.
pub fn stop_forwarding() {
    CHILD.store(0, SeqCst);
}

/// Lets signals end this process again.
pub fn stop_holding() {
    for signal in FORWARDED {
        // SAFETY: these calls take only numbers. What was ignored stays so.
        unsafe {
            if libc::signal(signal, libc::SIG_DFL) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

/// The program's exit code. If a signal ended it, the same signal ends this process.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: these calls take only numbers.
    unsafe {
        // A core dump of ours would replace the program's.
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
