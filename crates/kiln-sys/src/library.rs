//! Loads a library and resolves its functions, each on its first call.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::{Error, Missing, search};

/// What is particular to one library.
pub(crate) struct Spec {
    /// Its name in a sentence.
    pub title: &'static str,
    /// What its version numbers are versions of.
    pub product: &'static str,
    pub remedy: Remedy,
    pub origin: Origin,
    /// File names, the preferred one first. A final `*` stands for any ending.
    pub linux: &'static [&'static str],
    pub windows: &'static [&'static str],
    pub macos: &'static [&'static str],
    /// Functions that later versions dropped, each with what to do about it.
    pub removed: &'static [(&'static str, &'static str)],
    /// Runs after loading, and may turn the library down with a reason.
    pub prepare: fn(&Library) -> Result<(), String>,
    /// A function's address, or null.
    pub resolve: fn(&Library, &Function) -> *mut c_void,
}

/// How to get a library.
pub(crate) enum Remedy {
    Text(&'static str),
    /// From PyPI, under this name for CUDA 13. The advice names the version that suits the driver.
    Wheel(&'static str),
}

/// Where a library comes from, which decides the order of the search.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// NVIDIA's driver: the system's copy, unless `KILN_CUDA_PATH` has one.
    Driver,
    /// The CUDA toolkit: copies of several versions may lie in many places.
    Toolkit,
    /// The CUDA runtime: a copy that is already loaded, or else as for the toolkit.
    Runtime,
    /// The system: its own copy comes first, though a toolkit may bring another.
    System,
}

impl Spec {
    pub fn file_names(&self) -> &'static [&'static str] {
        if cfg!(windows) {
            self.windows
        } else if cfg!(target_os = "macos") {
            self.macos
        } else {
            self.linux
        }
    }
}

pub(crate) struct Function {
    pub name: &'static str,
    /// 1000 × major + 10 × minor.
    pub since: u32,
    pub spec: &'static Spec,
}

/// A library that stays loaded: drivers start threads and register exit handlers.
pub(crate) struct Library {
    code: Code,
    path: PathBuf,
}

/// Where a library's functions are.
enum Code {
    Loaded(&'static libloading::Library),
    /// In this program. The function gives a symbol's address, or null.
    BuiltIn(fn(&str) -> *mut c_void),
}

/// What a table of functions is built on: a library, or another table that it extends.
pub(crate) trait Base {
    fn new(library: Library) -> Self;
    fn library(&self) -> &Library;
    fn slot(&self, name: &str) -> Option<(&Slot, &'static Function)>;
}

impl Base for Library {
    fn new(library: Library) -> Self {
        library
    }

    #[inline(always)]
    fn library(&self) -> &Library {
        self
    }

    fn slot(&self, _: &str) -> Option<(&Slot, &'static Function)> {
        None
    }
}

impl Library {
    pub fn search(spec: &'static Spec) -> Result<Self, Error> {
        let mut refusals = Vec::new();
        for candidate in search::candidates(spec) {
            // SAFETY: a file of this name in these places is trusted to be the library, as the
            // system's loader would trust it.
            match unsafe { Self::load(&candidate) } {
                Ok(library) => match (spec.prepare)(&library) {
                    Ok(()) => return Ok(library),
                    Err(reason) => refusals.push(library.refusal(&reason)),
                },
                Err(reason) if candidate.is_file() => refusals.push(reason),
                Err(_) => {}
            }
        }
        refusals.dedup();
        Err(Error::new(spec, search::searched(spec), refusals))
    }

    /// # Safety
    ///
    /// The file must be the library that `spec` describes.
    pub unsafe fn open(spec: &'static Spec, path: &Path) -> Result<Self, Error> {
        let refuse = |reason| Error::new(spec, Vec::new(), vec![reason]);
        // SAFETY: the caller vouches for the file.
        let library = unsafe { Self::load(path) }.map_err(refuse)?;
        (spec.prepare)(&library).map_err(|reason| refuse(library.refusal(&reason)))?;
        Ok(library)
    }

    /// # Safety
    ///
    /// The file's initialisers must be sound to run.
    pub unsafe fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: the caller vouches for the file.
        match unsafe { libloading::Library::new(path.as_os_str()) } {
            Ok(handle) => Ok(Self {
                code: Code::Loaded(Box::leak(Box::new(handle))),
                path: loaded_file(path).unwrap_or_else(|| path.to_owned()),
            }),
            Err(error) => Err(match std::error::Error::source(&error) {
                Some(cause) if cfg!(unix) => cause.to_string(),
                cause => format!("{}: {}", path.display(), cause.unwrap_or(&error)),
            }),
        }
    }

    pub fn built_in(name: &str, symbol: fn(&str) -> *mut c_void) -> Self {
        Self {
            code: Code::BuiltIn(symbol),
            path: name.into(),
        }
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.code, Code::BuiltIn(_))
    }

    fn refusal(&self, reason: &str) -> String {
        format!("{} {reason}", self.path.display())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The address of an exported symbol, or null.
    pub fn symbol(&self, name: &str) -> *mut c_void {
        match self.code {
            Code::Loaded(handle) => {
                // SAFETY: the symbol is only read as an address.
                unsafe { handle.get::<*mut c_void>(name) }.map_or(ptr::null_mut(), |symbol| *symbol)
            }
            Code::BuiltIn(symbol) => symbol(name),
        }
    }

    /// The [`Spec::resolve`] of a library that exports each function under its own name.
    pub fn exported(&self, function: &Function) -> *mut c_void {
        self.symbol(function.name)
    }
}

/// Whether the process has loaded a library of this `name`, from whatever folder.
#[cfg(target_os = "linux")]
pub(crate) fn is_loaded(name: &str) -> bool {
    use libloading::os::unix::{Library, RTLD_LAZY};
    const RTLD_NOLOAD: std::ffi::c_int = 4;

    // SAFETY: with this flag nothing is loaded, so nothing runs.
    unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_NOLOAD) }.is_ok()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_loaded(_: &str) -> bool {
    false
}

/// The file that the system's loader chose for a bare `name`.
#[cfg(target_os = "linux")]
fn loaded_file(name: &Path) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr, c_char, c_int};
    use std::os::unix::ffi::OsStrExt;

    #[repr(C)]
    struct LinkMap {
        address: usize,
        name: *const c_char,
    }
    unsafe extern "C" {
        fn dlinfo(handle: *mut c_void, request: c_int, info: *mut *const LinkMap) -> c_int;
    }
    const RTLD_DI_LINKMAP: c_int = 2;

    let mut map = ptr::null();
    // SAFETY: the library is loaded for good, so opening it again runs nothing, and the loader's
    // record of it, which starts with these two fields, stays valid.
    unsafe {
        let library = libloading::os::unix::Library::new(name.as_os_str()).ok()?;
        (dlinfo(library.into_raw(), RTLD_DI_LINKMAP, &mut map) == 0)
            .then(|| OsStr::from_bytes(CStr::from_ptr((*map).name).to_bytes()).into())
    }
}

#[cfg(not(target_os = "linux"))]
fn loaded_file(_: &Path) -> Option<PathBuf> {
    None
}

/// A function's address: null until it is asked for, and `ABSENT` if the library lacks it.
pub(crate) struct Slot(AtomicPtr<c_void>);

const ABSENT: *mut c_void = ptr::without_provenance_mut(1);

impl Slot {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    pub fn get(
        &self,
        library: &Library,
        function: &'static Function,
    ) -> Result<*mut c_void, Missing> {
        let address = self.0.load(Ordering::Acquire);
        if address > ABSENT {
            Ok(address)
        } else {
            self.resolve(library, function)
        }
    }

    pub fn replace(&self, address: *mut c_void) -> *mut c_void {
        self.0.swap(address, Ordering::AcqRel)
    }

    /// Threads may race here. The first answer stays, so that a replacement is never undone.
    #[cold]
    fn resolve(
        &self,
        library: &Library,
        function: &'static Function,
    ) -> Result<*mut c_void, Missing> {
        let mut address = self.0.load(Ordering::Acquire);
        if address.is_null() {
            let found = (function.spec.resolve)(library, function).max(ABSENT);
            let (success, failure) = (Ordering::AcqRel, Ordering::Acquire);
            let race = self.0.compare_exchange(address, found, success, failure);
            address = race.err().unwrap_or(found);
        }
        if address == ABSENT {
            Err(Missing(function))
        } else {
            Ok(address)
        }
    }
}
