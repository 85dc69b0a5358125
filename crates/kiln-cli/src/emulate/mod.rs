//! `kiln emulate`: runs a program with the emulator as its CUDA driver.

#[cfg(target_os = "linux")]
mod server;
#[cfg(target_os = "linux")]
#[path = "../../libcuda/wire.rs"]
mod wire;

use std::ffi::OsString;

use crate::exit::Outcome;
use crate::flags::Global;

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// The library starts this command again as its server. In such a process, this never returns.
pub fn serve_if_asked() {
    #[cfg(target_os = "linux")]
    if let [_, flag, folder] = &Vec::from_iter(std::env::args_os())[..]
        && flag == wire::SERVE
    {
        let Err(error) = server::run(folder.into());
        eprintln!("kiln emulate: cannot serve the program: {error}");
        std::process::exit(1);
    }
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: Args, _: &Global) -> Outcome {
    anyhow::bail!(
        "`kiln emulate` needs Linux; a program that uses kiln obeys KILN_DEVICE=emulator"
    );
}

#[cfg(target_os = "linux")]
pub fn run(args: Args, global: &Global) -> Outcome {
    use std::os::unix::fs::symlink;
    use std::process::{Command, ExitCode};
    use std::{env, fs, io};

    use anyhow::Context;

    use crate::profile::{session::scratch_folder, signals};

    const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libkiln_libcuda.so"));

    // A bad setting is found now, and not by a program that may hide the message.
    kiln::Device::open("emulator")?;
    let folder = scratch_folder().context("cannot make a temporary folder; set TMPDIR")?;
    let inside = |name| folder.path().join(name);
    fs::write(inside("libcuda.so.1"), LIBRARY)
        .and_then(|()| symlink("libcuda.so.1", inside("libcuda.so")))
        .and_then(|()| symlink(env::current_exe()?, inside(wire::COMMAND)))
        .with_context(|| format!("cannot use {}; set TMPDIR", folder.path().display()))?;

    // A machine with no GPU seldom has NVRTC on the loader's path, so kiln's own comes last.
    let nvrtc = kiln::sys::nvrtc::find()
        .ok()
        .and_then(|file| Some(file.parent()?.to_owned()));
    let others = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let mut search_path = folder.path().as_os_str().to_owned();
    for more in others.into_iter().chain(nvrtc.map(OsString::from)) {
        search_path.extend([":".as_ref(), &*more]);
    }
    let mut command = Command::new(&args.command[0]);
    command
        .args(&args.command[1..])
        .env("LD_LIBRARY_PATH", search_path)
        .envs(global.device.iter().map(|device| ("KILN_DEVICE", device)))
        .envs(
            global
                .timeout
                .map(|limit| ("KILN_EMULATOR_TIMEOUT", limit.as_secs_f64().to_string())),
        );
    let status = match signals::spawn_and_forward(&mut command) {
        Ok(mut child) => child.wait()?,
        Err(error) => {
            eprintln!("error: cannot run {}: {error}", args.command[0].display());
            // As a shell does.
            return Ok(ExitCode::from(if error.kind() == io::ErrorKind::NotFound {
                127
            } else {
                126
            }));
        }
    };
    signals::stop_forwarding();
    drop(folder);
    Ok(signals::exit_like(status))
}
