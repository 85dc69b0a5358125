//! One call of NVRTC.

use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::Mutex;

use kiln_source::render::{Copies, line_marker};
use kiln_sys::Missing;
use kiln_sys::nvrtc::{self, Api, nvrtcProgram, nvrtcResult};

use super::probes::Answers;
use super::standard;
use crate::cache::files::Scratch;
use crate::format::{Format, c_string, log};
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

pub(super) struct Nvrtc {
    pub api: &'static Api,
    pub version: (i32, i32),
}

/// A program that was compiled, with success or not.
pub(super) struct Compiled {
    api: &'static Api,
    handle: nvrtcProgram,
    pub failure: Option<Error>,
    pub log: String,
}

fn check(call: &'static str, status: Result<nvrtcResult, Missing>) -> Result<()> {
    match status? {
        nvrtcResult::NVRTC_SUCCESS => Ok(()),
        status => {
            let error = Error::new(ErrorKind::Build, format!("{call} failed with {status:?}"));
            Err(error.in_call(call, Some(status.0.into())))
        }
    }
}

macro_rules! nvrtc {
    ($api:expr, $call:ident($($argument:expr),*)) => {
        check(stringify!($call), $api.$call($($argument),*))
    };
}

pub(super) fn c_strings<'a>(
    texts: impl Iterator<Item = &'a str>,
) -> Result<(Vec<CString>, Vec<*const c_char>)> {
    let owned: Vec<_> = texts.map(c_string).collect::<Result<_>>()?;
    let pointers = owned.iter().map(|text| text.as_ptr()).collect();
    Ok((owned, pointers))
}

impl Nvrtc {
    pub fn load(library: &Path) -> Result<Self> {
        static LOADED: Mutex<Vec<(PathBuf, &Api)>> = Mutex::new(Vec::new());
        let mut loaded = lock(&LOADED);
        let known = loaded.iter().find(|(path, _)| path == library);
        let api = match known {
            Some(&(_, api)) => api,
            None => {
                // SAFETY: the file was found under NVRTC's name.
                let api = match unsafe { Api::open(library) } {
                    Ok(api) => Box::leak(Box::new(api)),
                    // The usual search passes over a damaged copy.
                    Err(_) => nvrtc::api()?,
                };
                loaded.push((library.to_owned(), api));
                api
            }
        };
        let mut version = (0, 0);
        // SAFETY: both numbers outlive the call.
        unsafe { nvrtc!(api, nvrtcVersion(&mut version.0, &mut version.1))? };
        Ok(Self { api, version })
    }

    /// The numbers of the architectures that it knows, rising.
    pub fn archs(&self) -> Result<Vec<u32>> {
        let mut count = 0;
        // SAFETY: the list has as many places as NVRTC asked for.
        unsafe {
            nvrtc!(self.api, nvrtcGetNumSupportedArchs(&mut count))?;
            let mut archs = vec![0u32; count as usize];
            nvrtc!(self.api, nvrtcGetSupportedArchs(archs.as_mut_ptr().cast()))?;
            Ok(archs)
        }
    }

    pub fn compile(
        &self,
        name: &str,
        copies: &Copies,
        flags: &[String],
        expressions: &[String],
    ) -> Result<Compiled> {
        let headers = || {
            let stand_ins = standard::HEADERS
                .iter()
                .filter(|(name, _)| !copies.headers.iter().any(|(own, _)| own == name))
                .map(|(name, text)| (*name, text.as_str()));
            stand_ins.chain(
                copies
                    .headers
                    .iter()
                    .map(|(name, text)| (name.as_str(), text.as_str())),
            )
        };
        // Older releases hide headers in memory from `__has_include`. They also come with a libcu++
        // that includes its own `"climits"` and the like, and would be given kiln's from memory.
        let mentions = |word| {
            copies.main.contains(word) || copies.headers.iter().any(|(_, text)| text.contains(word))
        };
        let folder = match (self.version < (12, 8) && mentions("include"))
            .then(|| write_headers(headers()))
        {
            Some(Err(error)) if mentions("has_include") => return Err(error),
            written => written.and_then(Result::ok),
        };
        let search = folder
            .as_ref()
            .map(|folder| format!("-I{}", folder.0.display()));
        let headers = || headers().filter(|_| folder.is_none());
        let (_names, names) = c_strings(headers().map(|(name, _)| name))?;
        let (_texts, texts) = c_strings(headers().map(|(_, text)| text))?;
        let (_flags, flags) = c_strings(search.iter().chain(flags).map(String::as_str))?;
        let (name, main) = (c_string(name)?, c_string(&copies.main)?);
        let api = self.api;
        let mut program = Compiled {
            api,
            handle: ptr::null_mut(),
            failure: None,
            log: String::new(),
        };
        // SAFETY: every string outlives the calls, and each count is that of its list.
        unsafe {
            let count = names.len() as i32;
            nvrtc!(
                api,
                nvrtcCreateProgram(
                    &mut program.handle,
                    main.as_ptr(),
                    name.as_ptr(),
                    count,
                    texts.as_ptr(),
                    names.as_ptr()
                )
            )?;
            for expression in expressions {
                nvrtc!(
                    api,
                    nvrtcAddNameExpression(program.handle, c_string(expression)?.as_ptr())
                )?;
            }
            let compiled = nvrtc!(
                api,
                nvrtcCompileProgram(program.handle, flags.len() as i32, flags.as_ptr())
            );
            program.failure = compiled.err();
        }
        program.log =
            log::readable(&program.read(Api::nvrtcGetProgramLogSize, Api::nvrtcGetProgramLog)?);
        Ok(program)
    }
}

fn write_headers<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Scratch> {
    let write = || {
        let folder = Scratch::new()?;
        for (name, text) in headers {
            let file = folder.0.join(name);
            std::fs::create_dir_all(file.parent().unwrap_or(&folder.0))?;
            std::fs::write(file, line_marker(1, name) + text)?;
        }
        Ok(folder)
    };
    write().map_err(super::unwritable_scratch)
}

type Getter<T> = unsafe fn(&Api, nvrtcProgram, *mut T) -> Result<nvrtcResult, Missing>;

impl Compiled {
    fn read(&self, size_of: Getter<usize>, contents_of: Getter<c_char>) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the two functions are a pair, and the buffer has the size that the first gave.
        unsafe {
            check("nvrtcGet", size_of(self.api, self.handle, &mut size))?;
            let mut bytes = vec![0u8; size];
            if size > 0 {
                check(
                    "nvrtcGet",
                    contents_of(self.api, self.handle, bytes.as_mut_ptr().cast()),
                )?;
            }
            Ok(bytes)
        }
    }

    pub fn image(&self, format: Format) -> Result<Vec<u8>> {
        match format {
            Format::Cubin => self.read(Api::nvrtcGetCUBINSize, Api::nvrtcGetCUBIN),
            Format::LtoIr => self.read(Api::nvrtcGetLTOIRSize, Api::nvrtcGetLTOIR),
            _ => {
                let mut ptx = self.read(Api::nvrtcGetPTXSize, Api::nvrtcGetPTX)?;
                ptx.pop_if(|last| *last == 0);
                Ok(ptx)
            }
        }
    }

    /// The symbols that these stand for, if they were among the compile's name expressions.
    pub fn answers(&self, expressions: &[String]) -> Answers {
        let answer = |expression: &String| Some((expression.clone(), self.lowered(expression)?));
        expressions.iter().filter_map(answer).collect()
    }

    fn lowered(&self, expression: &str) -> Option<String> {
        let (expression, mut name) = (c_string(expression).ok()?, ptr::null());
        // SAFETY: on success, `name` is a string that lives as long as the program.
        unsafe {
            nvrtc!(
                self.api,
                nvrtcGetLoweredName(self.handle, expression.as_ptr(), &mut name)
            )
            .ok()?;
            Some(CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the program is ours, and is not used again.
            let _ = unsafe { self.api.nvrtcDestroyProgram(&mut self.handle) };
        }
    }
}
