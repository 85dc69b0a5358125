//! One call of NVRTC.

use std::ffi::{CStr, CString, c_char};
use std::ptr;

use kiln_source::render::Copies;
use kiln_sys::Missing;
use kiln_sys::nvrtc::{self, Api, nvrtcProgram, nvrtcResult};

use super::standard;
use crate::format::{Format, c_string, log};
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
    pub fn load() -> Result<Self> {
        let (api, mut version) = (nvrtc::api()?, (0, 0));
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
                .map(|(name, text)| (*name, text.as_str()));
            stand_ins.chain(
                copies
                    .headers
                    .iter()
                    .map(|(name, text)| (name.as_str(), text.as_str())),
            )
        };
        let (_names, names) = c_strings(headers().map(|(name, _)| name))?;
        let (_texts, texts) = c_strings(headers().map(|(_, text)| text))?;
        let (_flags, flags) = c_strings(flags.iter().map(String::as_str))?;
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

    /// The symbol that one of the compile's name expressions stands for.
    pub fn lowered(&self, expression: &str) -> Option<String> {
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
