//! One profiled run, from the program's start to the summary.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::net::UnixListener;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, ffi::CString, os::unix::ffi::OsStrExt};

use anyhow::Context;
use kiln::profile::{Config, Entry, LogWriter, cudaOutputMode};
use kiln_record::wire;
use kiln_report::TraceWriter;
use kiln_tune::OutputFile;
use tempfile::TempDir;

use super::collect::{Collector, Writer};
use super::{Args, Format, loader, signals};
use crate::exit::Outcome;
use crate::flags::Global;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libkiln_inject.so"));
const SUMMARY_ROWS: usize = 20;

pub fn run(args: Args, global: &Global) -> Outcome {
    let from_environment = || env::var_os("COMPUTE_PROFILE_CONFIG").filter(|path| !path.is_empty());
    let config_file = args
        .config
        .or_else(|| from_environment().map(PathBuf::from));
    let config = match &config_file {
        Some(path) => Config::read(path)?,
        None => Config::new().all_columns(),
    };
    let (format, path) = format_and_path(args.format, args.output, &config);
    let is_stream = OutputFile::is_stream(&path);
    OutputFile::spare(&path, "config", config_file)?;
    if !is_stream {
        OutputFile::spare(&path, "program's file", named_files(&args.command))?;
    }
    // An older log is emptied only once the program has started.
    let existed = path.exists();
    let file = OutputFile::open_log(&path)?;

    let (mut command, folder, listener) = injected(&args.command, &config, global)?;
    let writer = writer(format, file.try_clone()?, &config);
    let mut child = match signals::spawn_and_forward(&mut command) {
        Ok(child) => child,
        Err(error) => {
            let status = cannot_run(&args.command[0], &error);
            if !existed {
                fs::remove_file(&path)?;
            }
            return Ok(status);
        }
    };
    if !is_stream {
        // The program is running, so a failure is left for the first write to find.
        let _ = file.set_len(0);
    }

    let collector = Collector::start(listener, writer);
    for warning in config.warnings() {
        collector.add(Entry::Note(warning.clone()));
    }
    let status = child.wait()?;
    signals::stop_forwarding();
    if let Some(signal) = status.signal() {
        collector.add(Entry::Incomplete(format!(
            "the program was ended by signal {signal}"
        )));
    }
    let (summary, written) = collector.finish(|connections| likely_reason(connections, &config));
    drop(folder);

    let mut text = match global.json {
        true => format!("{:#}\n", serde_json::to_value(&summary)?),
        false => format!("\n{summary:.SUMMARY_ROWS$}"),
    };
    match written {
        Ok(()) if global.json => {}
        Ok(()) => text += &format!("log: {}\n", path.display()),
        Err(error) => {
            text += &format!(
                "warning: the log {} is incomplete: {error}\n",
                path.display()
            )
        }
    }
    // The program's status counts, even if nobody reads this.
    let _ = io::stderr().write_all(text.as_bytes());
    Ok(signals::exit_like(status))
}

/// A command that runs with the library injected, the folder that must last as long as it does, and
/// the socket for its records.
pub fn injected(
    words: &[OsString],
    config: &Config,
    global: &Global,
) -> anyhow::Result<(Command, TempDir, UnixListener)> {
    let folder = scratch_folder().context("cannot make a temporary folder; set TMPDIR")?;
    let (library, socket) = (
        folder.path().join("libkiln_inject.so"),
        folder.path().join("socket"),
    );
    let listener = fs::write(&library, LIBRARY).and_then(|()| UnixListener::bind(&socket));
    let listener =
        listener.with_context(|| format!("cannot use {}; set TMPDIR", folder.path().display()))?;

    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    inject(&mut command, &library, &socket, config, global)?;
    loader::prefer_one_with_layers(&mut command, folder.path())?;
    Ok((command, folder, listener))
}

/// Says that a program did not start, and gives the exit code that a shell would.
pub fn cannot_run(program: &OsStr, error: &io::Error) -> ExitCode {
    eprintln!("error: cannot run {}: {error}", program.display());
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound {
        127
    } else {
        126
    })
}

/// The files that a command line may have its program read: each word, what follows `=` in one, the
/// program itself, and its stdin.
fn named_files(command: &[OsString]) -> Vec<PathBuf> {
    let values = command.iter().filter_map(|word| {
        let value = word.as_bytes().splitn(2, |&byte| byte == b'=').nth(1)?;
        Some(OsStr::from_bytes(value))
    });
    let words = command.iter().map(OsString::as_os_str).chain(values);
    let folders = env::var_os("PATH").unwrap_or_default();
    let programs = env::split_paths(&folders).map(|folder| folder.join(&command[0]));
    (words
        .map(PathBuf::from)
        .chain(programs)
        .chain(["/dev/stdin".into()]))
    .collect()
}

fn format_and_path(
    format: Option<Format>,
    path: Option<PathBuf>,
    config: &Config,
) -> (Format, PathBuf) {
    let extension = path
        .as_ref()
        .and_then(|path| Some(path.extension()?.to_str()?.to_ascii_lowercase()));
    let format = format.unwrap_or(match (extension.as_deref(), config.output_mode()) {
        (Some("json"), _) => Format::Trace,
        (Some("csv"), _) | (_, cudaOutputMode::cudaCSV) => Format::Csv,
        _ => Format::Kv,
    });
    let default = match format {
        Format::Kv => "kiln_profile.log",
        Format::Csv => "kiln_profile.csv",
        Format::Trace => "kiln_profile.json",
    };
    (format, path.unwrap_or(default.into()))
}

fn writer(format: Format, file: File, config: &Config) -> Writer {
    let out = BufWriter::with_capacity(1 << 18, file);
    let mode = match format {
        Format::Trace => return Writer::Trace(TraceWriter::new(out)),
        Format::Csv => cudaOutputMode::cudaCSV,
        Format::Kv => cudaOutputMode::cudaKeyValuePair,
    };
    Writer::Log(LogWriter::new(out, config.clone().format(mode)))
}

/// A private folder from which a library can be loaded, with a path that fits a socket's address
/// and a list that colons divide.
pub fn scratch_folder() -> io::Result<TempDir> {
    let is_usable = |folder: &PathBuf| {
        let path = CString::new(folder.as_os_str().as_bytes()).unwrap_or_default();
        // SAFETY: zero is valid for the struct, and both pointers outlive the call.
        let runs_code = unsafe {
            let mut about: libc::statvfs = std::mem::zeroed();
            libc::statvfs(path.as_ptr(), &mut about) == 0 && about.f_flag & libc::ST_NOEXEC == 0
        };
        runs_code
            && folder.is_absolute()
            && path.count_bytes() < 80
            && !path.as_bytes().contains(&b':')
    };
    let usual = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let folder = usual.into_iter().chain(env::home_dir()).find(is_usable);
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new()
        .prefix("kiln-")
        .permissions(private)
        .tempdir_in(folder.unwrap_or_else(env::temp_dir))
}

fn inject(
    command: &mut Command,
    library: &Path,
    socket: &Path,
    config: &Config,
    global: &Global,
) -> anyhow::Result<()> {
    let layers = env::var_os("OPENCL_LAYERS").unwrap_or_default();
    let layers = env::split_paths(&layers).filter(|layer| !layer.as_os_str().is_empty());
    command
        .env("CUDA_INJECTION64_PATH", library)
        .env("NVTX_INJECTION64_PATH", library)
        .env(
            "OPENCL_LAYERS",
            env::join_paths([library.to_owned()].into_iter().chain(layers))?,
        )
        .env(wire::SOCKET, socket)
        .env(
            wire::CUPTI_FILES,
            env::join_paths(kiln::sys::toolkit::cupti_copies()).unwrap_or_default(),
        )
        .envs(global.device.iter().map(|device| ("KILN_DEVICE", device)))
        .envs((!config.enables_on_start()).then_some((wire::PAUSED, "1")))
        // A second profiler inside the program would be in this one's records.
        .env_remove("COMPUTE_PROFILE")
        .env_remove("CUDA_PROFILE");
    Ok(())
}

pub fn likely_reason(connections: usize, config: &Config) -> &'static str {
    if connections == 0 {
        "the program started neither CUDA nor OpenCL, or it clears its environment, or its \
         libOpenCL.so.1 has no layers (the CUDA toolkit's has none; `apt install ocl-icd-libopencl1`)"
    } else if !config.enables_on_start() {
        "the config has `enableonstart 0`, and the program may never have started the profiler"
    } else {
        "the program started a driver, but may have found no device or ended before any work did"
    }
}
