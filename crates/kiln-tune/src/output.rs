//! The one way in which the command writes a file.
//!
//! An output is either a file or a *stream*: a pipe, a device, or a file that the shell has opened,
//! as in `-o /dev/stdout >> log`. A file is replaced whole or not at all. A stream is appended to.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tempfile::TempPath;

/// Linux follows no more links than this in one path.
const MOST_LINKS: usize = 40;

/// How every results file of kiln's starts.
pub(crate) const RESULTS_START: &str =
    "{\"schema_version\": \"1.0.0\", \"metadata\": {\"timeunit\": \"milliseconds\"},\n\"kiln\": ";

static TOOK_STDOUT: AtomicBool = AtomicBool::new(false);

/// A file that takes its name only when [`commit`](Self::commit) is called.
///
/// Until then an older file of that name is untouched. Errors name the path.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    draft: Draft,
    file: BufWriter<File>,
}

#[derive(Debug)]
enum Draft {
    /// A stream has none.
    None,
    /// It has no name yet, so nothing is left however the process ends.
    #[cfg(target_os = "linux")]
    Unnamed,
    Hidden(TempPath),
}

impl OutputFile {
    /// Starts a file that will replace `path`, unless that holds tuning results.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        spare_results(path.as_ref())?;
        Self::create_results(path.as_ref())
    }

    /// As [`create`](Self::create), for a caller that keeps the results which `path` holds.
    pub(crate) fn create_results(path: &Path) -> io::Result<Self> {
        let opened = match Self::is_stream(path) {
            true => open_stream(path).map(|file| (file, Draft::None)),
            false => open_draft(&last_link(path)),
        };
        let (file, draft) = opened.map_err(|error| naming(path, error))?;
        Ok(Self {
            path: path.into(),
            draft,
            file: BufWriter::new(file),
        })
    }

    /// Finds out whether `path` can be written, and leaves nothing behind. Call it before the work
    /// starts, so that a bad path costs no time.
    pub fn check(path: impl AsRef<Path>) -> io::Result<()> {
        spare_results(path.as_ref())?;
        Self::check_results(path.as_ref())
    }

    pub(crate) fn check_results(path: &Path) -> io::Result<()> {
        // Opening a pipe and closing it again would end its reader.
        match Self::is_stream(path) {
            true => Ok(()),
            false => Self::create_results(path).map(drop),
        }
    }

    /// Refuses `path` if it is one of `inputs` under any name. `role` says what they are.
    pub fn spare(
        path: &Path,
        role: &str,
        inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> io::Result<()> {
        if !path.is_file() {
            return Ok(());
        }
        let mut inputs = inputs.into_iter();
        match inputs.find(|input| is_same_file(path, input.as_ref())) {
            Some(input) => Err(io::Error::other(format!(
                "writing {} would replace the {role} {}; give another name",
                path.display(),
                input.as_ref().display()
            ))),
            None => Ok(()),
        }
    }

    /// Replaces `path` with `bytes`.
    pub fn write_whole(path: impl AsRef<Path>, bytes: &[u8]) -> io::Result<()> {
        let mut file = Self::create(path)?;
        file.write_all(bytes)?;
        file.commit()
    }

    /// Opens a file that grows in place, so that it is of use after a crash. No other command can
    /// open it meanwhile. The caller empties it, unless it [is a stream](Self::is_stream).
    pub fn open_log(path: &Path) -> io::Result<File> {
        spare_results(path)?;
        let opened = match Self::is_stream(path) {
            true => open_stream(path).map(Some),
            false => open_locked(path),
        };
        let busy = || io::Error::other("another command is writing it; give this one another `-o`");
        (opened.and_then(|file| file.ok_or_else(busy))).map_err(|error| naming(path, error))
    }

    /// Whether `path` is appended to, and not replaced.
    pub fn is_stream(path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|found| match found.is_file() {
            true => links(path).any(|link| names_a_descriptor(&link)),
            false => !found.is_dir(),
        })
    }

    /// Whether an output has gone to a piped or redirected stdout, where other text would spoil it.
    pub fn took_stdout() -> bool {
        TOOK_STDOUT.load(Relaxed)
    }

    /// Gives the file its name.
    pub fn commit(mut self) -> io::Result<()> {
        self.flush()?;
        let (file, target) = (self.file.get_ref(), last_link(&self.path));
        let draft = match self.draft {
            Draft::None => return Ok(()),
            #[cfg(target_os = "linux")]
            Draft::Unnamed => file.sync_all().and_then(|()| unnamed::name(file, &target)),
            Draft::Hidden(draft) => file.sync_all().map(|()| draft),
        };
        (draft.and_then(|draft| Ok(draft.persist(&target)?)))
            .map_err(|error| naming(&self.path, error))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file
            .write(bytes)
            .map_err(|error| naming(&self.path, error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| naming(&self.path, error))
    }
}

/// Tuning can take hours, and a shell completes an output's name to its results all too readily.
fn spare_results(path: &Path) -> io::Result<()> {
    let mut start = [0; RESULTS_START.len()];
    let is_file = path.is_file() && !OutputFile::is_stream(path);
    let is_read =
        is_file && File::open(path).is_ok_and(|mut old| old.read_exact(&mut start).is_ok());
    match is_read && start == RESULTS_START.as_bytes() {
        true => Err(io::Error::other(format!(
            "writing {} would replace tuning results; give another name",
            path.display()
        ))),
        false => Ok(()),
    }
}

/// Opens or makes a file for reading and writing, unless another process has it locked.
pub(crate) fn open_locked(path: &Path) -> io::Result<Option<File>> {
    loop {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).open(path)?;
        // Some cluster file systems have no locks, which is no reason to stop.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(None);
        }
        // The lock's last holder may have removed the file after it was opened here.
        let held = identity(&file.metadata()?);
        if fs::metadata(path).is_ok_and(|named| identity(&named) == held) {
            return Ok(Some(file));
        }
    }
}

/// What a symbolic link points to in the end, whether or not that exists.
pub(crate) fn last_link(path: &Path) -> PathBuf {
    links(path).last().unwrap_or_default()
}

/// `path`, and then each path that symbolic links lead to from there.
fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS)
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

/// Whether it is in `/dev/fd`, where `/dev/stdout` leads. On Linux that folder is in `/proc`.
fn names_a_descriptor(path: &Path) -> bool {
    let folder = folder_of(path).canonicalize().unwrap_or_default();
    folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
}

#[cfg(unix)]
fn identity(file: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((file.dev(), file.ino()))
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> Option<(u64, u64)> {
    None
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    match [a, b].map(|path| identity(&fs::metadata(path).ok()?)) {
        [Some(a), Some(b)] => a == b,
        _ => matches!([a, b].map(fs::canonicalize), [Ok(a), Ok(b)] if a == b),
    }
}

fn open_stream(path: &Path) -> io::Result<File> {
    // Opened again, a redirected stdout would have a second position, and text would be overwritten.
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        use std::os::unix::fs::FileTypeExt;

        let wanted = fs::metadata(path)?;
        let own = [io::stdout().as_fd(), io::stderr().as_fd()].map(|own| own.try_clone_to_owned());
        for (own, is_stdout) in own.into_iter().zip([true, false]) {
            let own = File::from(own?);
            if identity(&own.metadata()?) == identity(&wanted)
                && !wanted.file_type().is_char_device()
            {
                TOOK_STDOUT.fetch_or(is_stdout, Relaxed);
                return Ok(own);
            }
        }
    }
    File::options().append(true).open(path)
}

fn open_draft(target: &Path) -> io::Result<(File, Draft)> {
    if target.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let hidden = || {
        let (file, draft) = beside(target, |draft| File::create_new(draft))?.into_parts();
        io::Result::Ok((file, Draft::Hidden(draft)))
    };
    #[cfg(target_os = "linux")]
    let hidden = || unnamed::open(target).map_or_else(hidden, |file| Ok((file, Draft::Unnamed)));
    let (file, draft) = hidden()?;
    if let Ok(old) = fs::metadata(target) {
        file.set_permissions(old.permissions())?;
    }
    Ok((file, draft))
}

/// Has `make` create something under an unused name in the folder of `target`.
fn beside<T>(
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<tempfile::NamedTempFile<T>> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".kiln-").make_in(folder_of(target), make)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::ffi::CString;
    use std::os::fd::AsRawFd;
    use std::os::unix::{ffi::OsStrExt, fs::OpenOptionsExt};

    use super::*;

    /// Some file systems, NFS among them, have no such files.
    pub fn open(target: &Path) -> Option<File> {
        let mut options = File::options();
        options.write(true).custom_flags(libc::O_TMPFILE);
        let file = options.open(folder_of(target)).ok()?;
        Path::new(&handle(&file)).exists().then_some(file)
    }

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    /// A link cannot replace a file, so this gives a hidden name, which is then changed.
    pub fn name(file: &File, target: &Path) -> io::Result<TempPath> {
        let link = |draft: &Path| {
            let from = CString::new(handle(file))?;
            let to = CString::new(draft.as_os_str().as_bytes())?;
            let (here, follow) = (libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
            // SAFETY: both strings outlive the call.
            match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        };
        Ok(beside(target, link)?.into_temp_path())
    }
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(
        error.kind(),
        format!("cannot write {}: {error}", path.display()),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_only_on_commit() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("out.txt");
        OutputFile::write_whole(&path, b"old")?;

        let mut abandoned = OutputFile::create(&path)?;
        abandoned.write_all(b"half")?;
        drop(abandoned);
        assert_eq!(fs::read(&path)?, b"old");
        assert_eq!(fs::read_dir(folder.path())?.count(), 1);

        OutputFile::write_whole(&path, b"new")?;
        assert_eq!(fs::read(&path)?, b"new");
        Ok(())
    }

    #[test]
    #[cfg(unix)]
    fn a_link_is_followed_and_an_input_is_known_under_any_name() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let [file, soft, hard] = ["file", "soft", "hard"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink("file", &soft)?;
        OutputFile::write_whole(&soft, b"text")?;
        assert!(soft.is_symlink() && fs::read(&file)? == b"text");

        fs::hard_link(&file, &hard)?;
        for name in [&soft, &hard] {
            assert!(OutputFile::spare(name, "source", [&file]).is_err());
        }
        OutputFile::spare(&folder.path().join("other"), "source", [&file])
    }
}
