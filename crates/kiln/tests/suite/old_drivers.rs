//! The safe API on drivers that are old, broken or absent. A driver is loaded once in a process,
//! so each case runs this test program again, as a guest of `stand_in.c`.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;
use std::process::Command;

use kiln::ErrorKind;
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

use crate::support::refused;

kiln_testkit::tests! {
    nvrtc: the_main_job_survives_old_and_broken_drivers;
    host: with_no_driver_the_error_says_how_to_get_one, an_absent_test_device_fails_the_run,
}

const GUEST: &str = "STAND_IN_VERSION";

fn main_job() -> kiln::Result<()> {
    let device = Device::open("cuda:0")?;
    let stream = device.stream()?;
    let source = Source::cuda("saxpy.cu", include_str!("../../../../cases/saxpy.cu"));
    let saxpy = device
        .build(&source, &BuildOptions::new())?
        .kernel("saxpy")?;
    let (x, mut y) = (stream.upload(&[1f32; 64])?, stream.zeros::<f32>(64)?);
    let start = stream.event()?;
    // SAFETY: the stand-in runs no kernels.
    unsafe { stream.launch(&saxpy, Dims::covering(64), (2f32, &x, &mut y, 64))? };
    // SAFETY: as above.
    let mut graph = stream
        .record(|rec| unsafe { rec.launch(&saxpy, Dims::covering(64), (2f32, &x, &mut y, 64)) })?;
    stream.replay(&mut graph)?;
    stream.event()?.since(&start)?;
    assert_eq!(device.stream()?.download(&x)?, [1.0; 64]);
    Ok(())
}

/// Runs one test of this file again, and returns what it wrote to stderr.
fn rerun(
    test: &str,
    folder: &Path,
    settings: &[(&str, &str)],
) -> Result<String, Box<dyn std::error::Error>> {
    let others = env::var_os("KILN_CUDA_PATH").unwrap_or_default();
    let search = env::join_paths(
        [folder.to_owned()]
            .into_iter()
            .chain(env::split_paths(&others)),
    )?;
    let output = Command::new(env::current_exe()?)
        .args(["--exact", &format!("old_drivers::{test}")])
        .envs([
            ("KILN_CUDA_PATH", &*search),
            ("KILN_CACHE_DIR", folder.as_ref()),
            // NVIDIA's OpenCL would start the real driver in every guest, which is slow.
            ("OCL_ICD_VENDORS", folder.as_ref()),
            ("OCL_ICD_FILENAMES", "".as_ref()),
        ])
        .envs(settings.iter().copied())
        .output()?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(
        output.status.success() && !said.contains("panicked"),
        "{settings:?}: {output:?}"
    );
    Ok(said)
}

fn the_main_job_survives_old_and_broken_drivers() -> Outcome {
    if env::var_os(GUEST).is_some() {
        match main_job() {
            Ok(()) => eprintln!("done"),
            Err(error) => eprintln!("failed with code {:?}: {error}", error.code()),
        }
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("stand_in.c"), include_str!("stand_in.c"))?;
    let mut cc = Command::new("cc");
    match cc
        .args(["-shared", "-fPIC", "-o", "libcuda.so.1", "stand_in.c"])
        .current_dir(&folder)
        .status()
    {
        Ok(status) if cfg!(target_os = "linux") => assert!(status.success()),
        _ => return skip("headers", "there is no C compiler for Linux"),
    }
    let run = |settings: &[_]| {
        rerun(
            "the_main_job_survives_old_and_broken_drivers",
            folder.path(),
            settings,
        )
    };

    let mut used = BTreeSet::new();
    for version in ["11080", "12000"] {
        let said = run(&[(GUEST, version)])?;
        assert!(said.contains("\ndone\n"), "{version}: {said}");
        // Each of these has a later ABI under the same name.
        for request in [
            "cuGraphAddKernelNode 10000",
            "cuEventElapsedTime 2000",
            "cuMemcpyHtoDAsync 3020",
        ] {
            assert!(
                said.contains(&format!("resolved {request}\n")),
                "{request}: {said}"
            );
        }
        let names = said
            .lines()
            .filter_map(|line| line.strip_prefix("resolved ")?.split(' ').next());
        used.extend(names.map(str::to_owned));
    }

    // A failure is either survived, as in a drop, or reported by the function's name.
    let mut reported = BTreeSet::new();
    for function in &used {
        for (fault, sign) in [
            ("STAND_IN_LACKS", "it needs CUDA "),
            ("STAND_IN_FAILS", "code Some(12345)"),
        ] {
            let said = run(&[(GUEST, "12000"), (fault, function)])?;
            match said.split_once("failed with ").map(|(_, error)| error) {
                Some(error) => {
                    assert!(
                        error.contains(function) && error.contains(sign),
                        "{fault} {function}: {error}"
                    );
                    reported.insert((fault, function.as_str()));
                }
                None => assert!(said.contains("\ndone\n"), "{fault} {function}: {said}"),
            }
        }
    }
    for function in [
        "cuInit",
        "cuLaunchKernel",
        "cuGraphLaunch",
        "cuMemcpyDtoHAsync",
    ] {
        assert!(
            reported.contains(&("STAND_IN_LACKS", function))
                && reported.contains(&("STAND_IN_FAILS", function))
        );
    }
    Ok(())
}

fn an_absent_test_device_fails_the_run() -> Outcome {
    let mut suite = Command::new(env::current_exe()?);
    let output = suite
        .arg("--list")
        .env("KILN_TEST_DEVICES", "cuda:99")
        .output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && said.contains("names `cuda:99`"),
        "{output:?}"
    );
    Ok(())
}

fn with_no_driver_the_error_says_how_to_get_one() -> Outcome {
    if env::var_os(GUEST).is_none() {
        let folder = tempfile::tempdir()?;
        let settings = [(GUEST, ""), ("CUDA_VISIBLE_DEVICES", "")];
        let said = rerun(
            "with_no_driver_the_error_says_how_to_get_one",
            folder.path(),
            &settings,
        )?;
        assert!(said.contains("done"), "{said}");
        return Ok(());
    }
    assert!(Device::list().is_empty());
    refused(
        Device::best(),
        ErrorKind::Unavailable,
        &["CUDA", "OpenCL", "install"],
    );
    refused(Device::open("opencl"), ErrorKind::Unavailable, &["install"]);
    if kiln::sys::cuda::api().is_err() {
        refused(
            Device::open("cuda:0"),
            ErrorKind::Unavailable,
            &["libcuda.so.1", "install NVIDIA's driver"],
        );
    }
    eprintln!("done");
    Ok(())
}
