//! The time from source to a kernel: in a new process that finds it cached, and when it is new.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::{Instant, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use kiln::build::Arch;
use kiln::cache::Cache;
use kiln::prelude::*;
use kiln::sys::{cuda, nvrtc};

use crate::compare::{Bench, Comparison, Phase, median};
use crate::peers::{self, Cudarc};

const CUDA: &str = include_str!("../../../cases/saxpy.cu");
const OPENCL: &str = include_str!("../../../cases/saxpy.cl");

const LOOKUP: &str = "kiln's cache lookup alone";

/// In a child process, these name its contender and its folder.
const CONTENDER: &str = "KILN_BENCH_CONTENDER";
const FOLDER: &str = "KILN_BENCH_FOLDER";

pub fn run(bench: &mut Bench) -> Result<()> {
    if let (Ok(contender), Some(folder)) = (env::var(CONTENDER), env::var_os(FOLDER)) {
        println!(
            "{}",
            start_once(&bench.device, &contender, Path::new(&folder))?
        );
        std::process::exit(0);
    }
    let folder = env::temp_dir().join(format!("kiln-bench-{}", std::process::id()));
    fs::create_dir(&folder)?;
    let result = second_start(bench, &folder).and_then(|()| cold_build(bench, &folder));
    fs::remove_dir_all(folder)?;
    result
}

fn source_file(device: &Device, folder: &Path) -> PathBuf {
    folder.join(if device.backend() == Backend::Cuda {
        "saxpy.cu"
    } else {
        "saxpy.cl"
    })
}

/// Every contender has run before, so each one's caches, and the vendor's, are warm.
fn second_start(bench: &mut Bench, folder: &Path) -> Result<()> {
    let device = bench.device.clone();
    let is_cuda = device.backend() == Backend::Cuda;
    let file = source_file(&device, folder);
    fs::write(&file, if is_cuda { CUDA } else { OPENCL })?;
    let cache = Cache::at(folder.join("cache"));
    let binary = device.compile(
        &Source::file(file)?,
        &BuildOptions::new().cache(Some(cache.clone())),
    )?;
    fs::write(folder.join("saxpy.cubin"), binary.image())?;

    let contenders: &[_] = if is_cuda {
        &["kiln", "cudarc", "raw load of a cubin file", LOOKUP]
    } else {
        &["kiln", "opencl3"]
    };
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..if bench.quick { 2 } else { 8 } {
        for (contender, times) in contenders.iter().zip(&mut times) {
            let mut child = Command::new(env::current_exe()?);
            child.args(["build", "--json", "--device", &device.info().id()]);
            let output = child
                .env(CONTENDER, contender)
                .env(FOLDER, folder)
                .env("KILN_CACHE_DIR", cache.folder())
                .output()?;
            ensure!(
                output.status.success(),
                "{contender}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
            times.push(String::from_utf8(output.stdout)?.trim().parse::<f64>()?);
        }
    }
    // The first start warms the vendor's cache.
    let medians = Vec::from_iter(times.iter().map(|times| median(times[1..].to_vec())));
    let mut figures = Vec::from_iter(
        contenders
            .iter()
            .zip(&medians)
            .map(|(name, &time)| (format!("{name}, µs"), time)),
    );
    figures.push((
        format!("{} over kiln", contenders[1]),
        medians[1] / medians[0],
    ));
    bench.figures(
        "saxpy from its file to a kernel, in a new process with the device open",
        &figures,
    );
    Ok(())
}

/// The microseconds that one contender takes. Its kernel is then run, and the result checked.
fn start_once(device: &Device, contender: &str, folder: &Path) -> Result<f64> {
    let (file, stream) = (source_file(device, folder), device.stream()?);
    let since = |start: Instant| start.elapsed().as_secs_f64() * 1e6;
    let (took, result) = match contender {
        "kiln" => {
            let start = Instant::now();
            let module = device.build(&Source::file(file)?, &BuildOptions::new())?;
            let (saxpy, took) = (module.kernel("saxpy")?, since(start));
            let loaded = fs::read_to_string("/proc/self/maps").unwrap_or_default();
            ensure!(
                module.was_cached() && !loaded.contains("libnvrtc"),
                "kiln compiled, or loaded NVRTC"
            );
            let (x, mut y) = (stream.upload(&[2.0f32])?, stream.upload(&[1.0f32])?);
            // SAFETY: the kernel touches one element.
            unsafe { stream.launch(&saxpy, Dims::global(1), (3.0f32, &x, &mut y, 1))? };
            (took, stream.download(&y)?)
        }
        LOOKUP => {
            let start = Instant::now();
            ensure!(
                device
                    .compile(&Source::file(file)?, &BuildOptions::new())?
                    .was_cached()
            );
            return Ok(since(start));
        }
        "cudarc" => {
            use cudarc::driver::PushKernelArg;
            let stream = Cudarc::Defaults.stream(device)?;
            let start = Instant::now();
            let module = stream
                .context()
                .load_module(cudarc::nvrtc::compile_ptx(fs::read_to_string(file)?)?)?;
            let (saxpy, took) = (module.load_function("saxpy")?, since(start));
            let (x, mut y) = (stream.clone_htod(&[2.0f32])?, stream.clone_htod(&[1.0f32])?);
            // SAFETY: the arguments are the kernel's, and it touches one element.
            unsafe {
                stream
                    .launch_builder(&saxpy)
                    .arg(&3.0f32)
                    .arg(&x)
                    .arg(&mut y)
                    .arg(&1)
                    .launch(peers::config(1, 1))?
            };
            (took, stream.clone_dtoh(&y)?)
        }
        "opencl3" => {
            let peer = peers::OpenCl::new(device)?;
            let start = Instant::now();
            let (saxpy, took) = (
                peer.kernel(&fs::read_to_string(file)?, "saxpy")?,
                since(start),
            );
            let (x, y) = (peer.upload(&[2.0f32])?, peer.upload(&[1.0f32])?);
            // SAFETY: as above.
            unsafe {
                let mut launch = opencl3::kernel::ExecuteKernel::new(&saxpy);
                launch
                    .set_arg(&3.0f32)
                    .set_arg(&x)
                    .set_arg(&y)
                    .set_arg(&1)
                    .set_global_work_size(1)
                    .enqueue_nd_range(&peer.queue)?;
            }
            (took, peer.download(&y, 1)?)
        }
        _ => {
            let _bound = Cudarc::Defaults.stream(device)?;
            let (api, mut module, mut saxpy) = (cuda::api()?, null_mut(), null_mut());
            let start = Instant::now();
            let cubin = fs::read(folder.join("saxpy.cubin"))?;
            // SAFETY: the cubin is whole, and the outputs outlive the calls.
            unsafe {
                ok!(api.cuModuleLoadData(&mut module, cubin.as_ptr().cast()));
                ok!(api.cuModuleGetFunction(&mut saxpy, module, c"saxpy".as_ptr()));
            }
            return Ok(since(start));
        }
    };
    ensure!(result == [7.0], "{contender} gave {result:?}");
    Ok(took)
}

fn cold_build(bench: &mut Bench, folder: &Path) -> Result<()> {
    let Some(arch) = Arch::of(bench.device.info()) else {
        return Ok(());
    };
    // Each build has a constant that no cache has seen.
    let counter = Cell::new(SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u32 >> 1);
    let new_text = || {
        CUDA.replace(
            "i < n",
            &format!("i < n && i != {}", counter.replace(counter.get() + 1)),
        )
    };
    let target = CString::new(format!("--gpu-architecture={arch}"))?;
    let options = BuildOptions::new().cache(Some(Cache::at(folder.join("cache"))));
    let mut comparison = Comparison::new("Compile a new saxpy to a cubin", 1, 31);
    for (name, flags) in [
        ("bare NVRTC", vec![&*target]),
        (
            "bare NVRTC, its own cache off",
            vec![&*target, c"--no-cache"],
        ),
    ] {
        comparison.row(name, move |phase| match phase {
            Phase::Run => bare_nvrtc(&new_text(), &flags),
            _ => Ok(()),
        });
    }
    comparison.row("kiln, with its signature and a cache write", |phase| {
        if phase == Phase::Run {
            let binary = Source::cuda("saxpy.cu", new_text()).compile(arch, &options)?;
            let x = binary
                .signature("saxpy")?
                .params()
                .get(1)
                .context("too few parameters")?;
            ensure!(!binary.was_cached() && x.to_string() == "const float* x");
        }
        Ok(())
    });
    bench.run(comparison)
}

fn bare_nvrtc(text: &str, flags: &[&CStr]) -> Result<()> {
    let (api, text, mut program, mut size) = (nvrtc::api()?, CString::new(text)?, null_mut(), 0);
    let flags: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).collect();
    // SAFETY: the strings outlive the calls, and the buffer has the size that NVRTC gave.
    unsafe {
        api.nvrtcCreateProgram(
            &mut program,
            text.as_ptr(),
            c"saxpy.cu".as_ptr(),
            0,
            null(),
            null(),
        )?;
        api.nvrtcCompileProgram(program, flags.len() as i32, flags.as_ptr())?;
        api.nvrtcGetCUBINSize(program, &mut size)?;
        ensure!(size > 0, "NVRTC made no cubin");
        let mut cubin = vec![0u8; size];
        api.nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast())?;
        api.nvrtcDestroyProgram(&mut program)?;
        ensure!(cubin.starts_with(b"\x7fELF"));
    }
    Ok(())
}
