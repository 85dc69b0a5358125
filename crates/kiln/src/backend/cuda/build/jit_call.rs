//! Passes JIT options to a driver call, and collects its logs.

use std::borrow::Cow;
use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::time::Duration;

use kiln_sys::cuda::CUjit_option as Jit;

use super::nvrtc::c_strings;
use crate::Result;
use crate::cache::files;
use crate::format::{Binary, Format, JitOptions, JitReport, log};

impl JitOptions {
    /// The image for the driver. Its cache keeps no logs, so PTX that is to be logged is made unique.
    pub(super) fn image_of<'a>(&self, input: &'a Binary) -> Cow<'a, [u8]> {
        if input.format() == Format::Ptx
            && self.get(Jit::CU_JIT_LOG_VERBOSE).is_some_and(|on| on != 0)
        {
            return [
                input.image(),
                format!("\n// {}\n\0", files::random()).as_bytes(),
            ]
            .concat()
            .into();
        }
        super::terminated(input)
    }

    /// Calls the driver with these options, again if a log did not fit.
    pub(super) fn run<T>(
        &self,
        usual_log_bytes: usize,
        mut call: impl FnMut(&mut [Jit], &mut [*mut c_void]) -> Result<T>,
    ) -> Result<(Result<T>, JitReport)> {
        const MAX_LOG_BYTES: usize = 1 << 30;
        const LOGS: [(Jit, Jit); 2] = [
            (
                Jit::CU_JIT_INFO_LOG_BUFFER,
                Jit::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
            ),
            (
                Jit::CU_JIT_ERROR_LOG_BUFFER,
                Jit::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            ),
        ];
        let number = ptr::without_provenance_mut::<c_void>;
        let (_names, mut names): (Vec<CString>, Vec<*const c_char>) =
            c_strings(self.symbols.iter().map(|(name, _)| &**name))?;
        let mut addresses: Vec<_> = self
            .symbols
            .iter()
            .map(|(_, memory)| memory.address())
            .collect();
        let start = |(_, size)| {
            self.get(size).map_or(usual_log_bytes, |bytes| {
                (bytes as usize).clamp(usual_log_bytes, MAX_LOG_BYTES)
            })
        };
        let mut sizes = LOGS.map(start);
        loop {
            let mut logs = sizes.map(|size| vec![0u8; size]);
            let mut pairs = vec![(Jit::CU_JIT_WALL_TIME, ptr::null_mut())];
            for ((buffer, size), log) in LOGS.into_iter().zip(&mut logs) {
                pairs.extend([(buffer, log.as_mut_ptr().cast()), (size, number(log.len()))]);
            }
            let own = self
                .values
                .iter()
                .filter(|(option, _)| !matches!(option.0, 2..=6));
            pairs.extend(own.map(|&(option, value)| (option, number(value as usize))));
            if self.has_symbols() {
                pairs.extend([
                    (Jit::CU_JIT_GLOBAL_SYMBOL_NAMES, names.as_mut_ptr().cast()),
                    (
                        Jit::CU_JIT_GLOBAL_SYMBOL_ADDRESSES,
                        addresses.as_mut_ptr().cast(),
                    ),
                    (Jit::CU_JIT_GLOBAL_SYMBOL_COUNT, number(names.len())),
                ]);
            }
            let (mut options, mut values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            let result = call(&mut options, &mut values);

            let texts = logs
                .each_ref()
                .map(|log| log.split(|&byte| byte == 0).next().unwrap_or_default());
            let is_cut = |index: usize| {
                texts[index].len() + 2 >= sizes[index] && sizes[index] < MAX_LOG_BYTES
            };
            if is_cut(0) || is_cut(1) {
                sizes = sizes.map(|size| size.saturating_mul(64).min(MAX_LOG_BYTES));
                continue;
            }
            let output =
                |option| Some(values[options.iter().position(|&own| own == option)?].addr() as u32);
            let milliseconds = f32::from_bits(output(Jit::CU_JIT_WALL_TIME).unwrap_or(0));
            let [info_log, error_log] = texts.map(log::readable);
            let report = JitReport {
                wall_time: Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default(),
                threads_per_block: output(Jit::CU_JIT_THREADS_PER_BLOCK),
                info_log,
                error_log,
            };
            return Ok((result, report));
        }
    }
}
