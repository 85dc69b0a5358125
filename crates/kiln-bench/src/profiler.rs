//! What the profiler adds to a launch, beside what CUPTI adds when its records are only counted.
//!
//! CUPTI stays in a process once it was used, so this group runs last, and times the plain launch
//! before loading it. A round is long enough to include the profiler's work on its own thread.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use std::{fs, ptr};

use anyhow::{Result, ensure};
use kiln::prelude::*;
use kiln::profile::{Config, Profiler, cudaOutputMode};
use kiln::sys::cuda::CUcontext;
use kiln::sys::cupti::{self, CUpti_ActivityKind as Activity, CUpti_CallbackDomain};

use crate::compare::{Bench, median};
use crate::launch::{self, N};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Off,
    BareKernels,
    BareKernelsAndCalls,
    /// With these columns besides `method` and `gputime`.
    Log {
        all_columns: bool,
    },
    Events,
}

const MODES: [(Mode, &str); 6] = [
    (Mode::Off, "off again"),
    (Mode::BareKernels, "bare CUPTI, kernels"),
    (
        Mode::BareKernelsAndCalls,
        "bare CUPTI, kernels and launch calls",
    ),
    (Mode::Log { all_columns: false }, "kiln, the default log"),
    (Mode::Log { all_columns: true }, "kiln, CSV of all columns"),
    (Mode::Events, "kiln, by events"),
];

pub fn run(bench: &mut Bench) -> Result<()> {
    let device = bench.device.clone();
    let (launches, rounds) = if bench.quick { (100, 1) } else { (20_000, 9) };
    let (stream, kernel) = (device.stream()?, launch::saxpy(&device)?);
    let x = stream.filled(N, 1f32)?;
    let time_launches = || -> Result<f64> {
        let mut y = stream.zeros::<f32>(N)?;
        let start = Instant::now();
        for _ in 0..launches {
            // SAFETY: the kernel touches N elements of each, and writes only y.
            unsafe { stream.launch(&kernel, Dims::covering(N), (1f32, &x, &mut y, N as i32))? };
        }
        stream.synchronize()?;
        let micros = start.elapsed().as_secs_f64() * 1e6 / launches as f64;
        launch::expect_count(&stream.download(&y)?, launches).map(|()| micros)
    };
    let plain = median(
        (0..rounds)
            .map(|_| time_launches())
            .collect::<Result<Vec<_>>>()?,
    );

    let has_cupti = device.backend() == Backend::Cuda && cupti::api().is_ok();
    let applies =
        |(mode, _): &(Mode, &str)| has_cupti || matches!(mode, Mode::Off | Mode::Log { .. });
    let modes: Vec<_> = MODES.into_iter().filter(applies).collect();
    let log = tempfile::NamedTempFile::new()?;
    let mut times = vec![Vec::new(); modes.len()];
    for round in 0..rounds {
        for index in (0..modes.len()).map(|turn| (turn + round) % modes.len()) {
            let (mode, name) = modes[index];
            let (time, recorded) = match mode {
                Mode::Off => (time_launches()?, launches),
                Mode::BareKernels | Mode::BareKernelsAndCalls => {
                    bare(mode != Mode::BareKernels, time_launches)?
                }
                Mode::Log { .. } | Mode::Events => {
                    let builder = Profiler::builder().log(log.path());
                    let csv = Config::new().all_columns().format(cudaOutputMode::cudaCSV);
                    let profiler = match mode {
                        Mode::Events => builder.use_events(),
                        Mode::Log { all_columns: true } => builder.config(csv),
                        _ => builder,
                    };
                    let (profiler, time) = (profiler.start()?, time_launches()?);
                    profiler.finish()?;
                    // Each row has to have the time of its call too.
                    let is_whole = |row: &&str| {
                        row.contains("saxpy")
                            && (row.contains("cputime") || row.starts_with(char::is_numeric))
                    };
                    (
                        time,
                        fs::read_to_string(&log)?.lines().filter(is_whole).count(),
                    )
                }
            };
            ensure!(
                recorded == launches,
                "{name} recorded {recorded} of {launches} launches"
            );
            times[index].push(time);
        }
    }

    let mut figures = vec![("off, before any profiler".to_owned(), plain)];
    figures.extend(
        modes
            .iter()
            .zip(times)
            .map(|((_, name), times)| (name.to_string(), median(times))),
    );
    bench.figures("Profiler: µs for a launch, sustained", &figures);
    if has_cupti {
        let added = |row: usize| figures[row].1 - plain;
        let ratios = [
            ("default log ÷ bare kernels", added(4) / added(2)),
            ("default log ÷ bare kernels and calls", added(4) / added(3)),
            ("all columns ÷ bare kernels and calls", added(5) / added(3)),
        ];
        bench.figures(
            "Profiler: time added, as a ratio",
            &ratios.map(|(name, ratio)| (name.to_owned(), ratio)),
        );
    }
    Ok(())
}

const BUFFER_WORDS: usize = 1 << 17;
static SPARE_BUFFERS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static RECORDS: AtomicUsize = AtomicUsize::new(0);

unsafe extern "system" fn lend(buffer: *mut *mut u8, size: *mut usize, max_records: *mut usize) {
    let spare = SPARE_BUFFERS.lock().ok().and_then(|mut spare| spare.pop());
    let address = spare.unwrap_or_else(|| vec![0u64; BUFFER_WORDS].leak().as_mut_ptr() as usize);
    // SAFETY: CUPTI passes places for the three answers.
    unsafe { (*buffer, *size, *max_records) = (address as *mut u8, BUFFER_WORDS * 8, 0) };
}

unsafe extern "system" fn count(_: CUcontext, _: u32, buffer: *mut u8, size: usize, used: usize) {
    let (Ok(api), mut record, mut records) = (cupti::api(), ptr::null_mut(), 0) else {
        return;
    };
    // SAFETY: CUPTI filled this much of the buffer.
    unsafe {
        while api.cuptiActivityGetNextRecord(buffer, used, &mut record) == Ok(Default::default()) {
            records += 1;
        }
    }
    RECORDS.fetch_add(records, Relaxed);
    if let (Ok(mut spare), true) = (SPARE_BUFFERS.lock(), size == BUFFER_WORDS * 8) {
        spare.push(buffer as usize);
    }
}

/// The time of `work` under CUPTI alone, and how many launches it saw.
fn bare(with_calls: bool, work: impl Fn() -> Result<f64>) -> Result<(f64, usize)> {
    let (api, kernels) = (
        cupti::api()?,
        Activity::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    );
    let calls = Activity::CUPTI_ACTIVITY_KIND_DRIVER;
    // SAFETY: the callbacks are static, and a name that CUPTI gives is a static string.
    unsafe {
        let is_other = |&id: &u32| {
            let mut name: *const c_char = ptr::null();
            let _ = api.cuptiGetCallbackName(
                CUpti_CallbackDomain::CUPTI_CB_DOMAIN_DRIVER_API,
                id,
                &mut name,
            );
            !name.is_null() && CStr::from_ptr(name) != c"cuLaunchKernel"
        };
        ok!(api.cuptiActivityRegisterCallbacks(Some(lend), Some(count)));
        ok!(api.cuptiActivityEnable(kernels));
        if with_calls {
            ok!(api.cuptiActivityEnable(calls));
            for id in (1..2048).filter(is_other) {
                api.cuptiActivityEnableDriverApi(id, 0)?;
            }
        }
        let time = work()?;
        ok!(api.cuptiActivityDisable(kernels));
        ok!(api.cuptiActivityDisable(calls));
        ok!(api.cuptiActivityFlushAll(1));
        Ok((
            time,
            RECORDS.swap(0, Relaxed) / (1 + usize::from(with_calls)),
        ))
    }
}
