//! Links with nvJitLink, which needs no GPU and can optimise across units.

use std::ffi::c_char;
use std::path::Path;
use std::ptr;

use kiln_sys::Missing;
use kiln_sys::nvjitlink::{Api, nvJitLinkHandle, nvJitLinkInputType as Input, nvJitLinkResult};

use super::nvrtc::c_strings;
use crate::format::{Arch, Binary, BuildReport, CompilerOptions, Format, c_string, log};
use crate::{Error, ErrorKind, Result};

pub(super) fn flags(arch: Arch, options: &CompilerOptions, is_lto: bool) -> Vec<String> {
    let mut flags = vec![format!("-arch={}", arch.cubin())];
    let switches = [
        (is_lto, "-lto"),
        (options.debug, "-g"),
        (options.line_info, "-lineinfo"),
    ];
    flags.extend(
        switches
            .iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, flag)| (*flag).to_owned()),
    );
    if is_lto && options.fast_math {
        flags.extend(["-ftz=1", "-prec-div=0", "-prec-sqrt=0"].map(str::to_owned));
    }
    flags.extend(
        options
            .max_registers
            .map(|count| format!("-maxrregcount={count}")),
    );
    flags
}

struct Linker<'a> {
    api: &'a Api,
    handle: nvJitLinkHandle,
}

type Getter<T> = unsafe fn(&Api, nvJitLinkHandle, *mut T) -> Result<nvJitLinkResult, Missing>;

fn check(status: Result<nvJitLinkResult, Missing>) -> Result<()> {
    match status? {
        nvJitLinkResult::NVJITLINK_SUCCESS => Ok(()),
        status => Err(Error::new(
            ErrorKind::Build,
            format!("nvJitLink failed with {status:?}"),
        )),
    }
}

pub(super) fn link(
    library: &Path,
    units: &[Binary],
    flags: &[String],
) -> Result<(Vec<u8>, BuildReport)> {
    // SAFETY: the file was found under nvJitLink's name. Opening it again only counts a reference.
    let api = &unsafe { Api::open(library)? };
    // Releases before 12.3 lack the function.
    let mut version = (12, 0);
    // SAFETY: both numbers outlive the call.
    let _ = unsafe { api.nvJitLinkVersion(&mut version.0, &mut version.1) };
    let own_flags = [
        // With a driver present it has a cache of its own, which keeps no log.
        (version >= (12, 5)).then_some("-no-cache"),
        // This logs the kernels' registers. Older releases print them on stderr.
        (version >= (12, 6)).then_some("-verbose"),
    ];
    let flags = flags.iter().map(String::as_str);
    let (_flags, mut flags) = c_strings(flags.chain(own_flags.into_iter().flatten()))?;
    let mut linker = Linker {
        api,
        handle: ptr::null_mut(),
    };
    // SAFETY: the count is the list's, and the flags outlive the linker.
    let created =
        unsafe { api.nvJitLinkCreate(&mut linker.handle, flags.len() as u32, flags.as_mut_ptr()) };
    if version < (12, 5) && check(created).is_err() {
        // These set the handle though they refuse a flag, and crash when it is destroyed.
        linker.handle = ptr::null_mut();
    }
    let cubin = check(created).and_then(|()| linker.run(units));
    let text = |size_of, text_of: Getter<c_char>| {
        log::readable(&linker.read(size_of, text_of).unwrap_or_default())
    };
    let log = text(Api::nvJitLinkGetErrorLogSize, Api::nvJitLinkGetErrorLog)
        + &text(Api::nvJitLinkGetInfoLogSize, Api::nvJitLinkGetInfoLog);
    let report = BuildReport {
        diagnostics: log::parse(&log),
        log,
        ..BuildReport::default()
    };
    match cubin {
        // Some releases report an undefined symbol only in the log.
        Ok(cubin) if !report.diagnostics.iter().any(|found| found.is_error()) => {
            Ok((cubin, report))
        }
        cubin => {
            let cause = cubin
                .err()
                .map(|error| match version {
                    (..=12, ..=5) => format!("{error}; before 12.6 it prints the reason on stderr"),
                    _ => error.to_string(),
                })
                .unwrap_or_default();
            Err(report.into_error(
                &format!("{} did not link", super::joined_names(units)),
                &cause,
            ))
        }
    }
}

impl Linker<'_> {
    fn run(&self, units: &[Binary]) -> Result<Vec<u8>> {
        let images: Vec<_> = units.iter().map(super::terminated).collect();
        for (unit, image) in units.iter().zip(&images) {
            let kind = match unit.format() {
                Format::Ptx => Input::NVJITLINK_INPUT_PTX,
                Format::LtoIr => Input::NVJITLINK_INPUT_LTOIR,
                Format::Fatbin => Input::NVJITLINK_INPUT_FATBIN,
                _ => Input::NVJITLINK_INPUT_CUBIN,
            };
            let (name, data) = (c_string(unit.name())?, image.as_ptr().cast());
            // SAFETY: the image has that length, and outlives the link.
            check(unsafe {
                self.api
                    .nvJitLinkAddData(self.handle, kind, data, image.len(), name.as_ptr())
            })?;
        }
        // SAFETY: the handle is live.
        check(unsafe { self.api.nvJitLinkComplete(self.handle) })?;
        self.read(
            Api::nvJitLinkGetLinkedCubinSize,
            Api::nvJitLinkGetLinkedCubin,
        )
    }

    fn read<T>(&self, size_of: Getter<usize>, contents_of: Getter<T>) -> Result<Vec<u8>> {
        if self.handle.is_null() {
            return Ok(Vec::new());
        }
        let mut size = 0;
        // SAFETY: the two functions are a pair, and the buffer has the size that the first gave,
        // with room for a NUL that a log's size leaves out.
        unsafe {
            check(size_of(self.api, self.handle, &mut size))?;
            let mut bytes = vec![0u8; size + 1];
            check(contents_of(
                self.api,
                self.handle,
                bytes.as_mut_ptr().cast(),
            ))?;
            bytes.truncate(size);
            Ok(bytes)
        }
    }
}

impl Drop for Linker<'_> {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is ours, and is not used again.
            let _ = unsafe { self.api.nvJitLinkDestroy(&mut self.handle) };
        }
    }
}
