//! OpenCL drivers with habits of their own.

use std::env;

use kiln::Device;
use kiln_testkit::{Outcome, skip};

use crate::support::{Folder, contains, finish, items};

kiln_testkit::tests! {
    every_device: a_sound_clock_is_not_replaced_by_the_hosts;
    opencl: pocl_without_its_cache_folder_gets_the_right_advice;
    host: rusticl_builds_for_debugging_and_is_timed_truly,
}

const SPIN: &str = "kernel void spin(global float* y) {
    float x = y[get_global_id(0)];
    for (int i = 0; i < STEPS; i++) x = x * 0.5f + 1;
    y[get_global_id(0)] = x;
}";
const BENCH: &str = "bench spin.* --global 64 --block 16 -a zeros:64 --set STEPS=50000 --no-peak --max-time 0.05 --json";

fn a_sound_clock_is_not_replaced_by_the_hosts(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.kernel("spin.*", SPIN);
    let report = folder.succeeds(BENCH).json();
    assert!(
        report["clock"].is_string() && report["clock"] != "the host's clock",
        "{report}"
    );
    Ok(())
}

fn pocl_without_its_cache_folder_gets_the_right_advice(device: &Device) -> Outcome {
    let is_pocl = |platform: &str| platform.contains("Portable Computing Language");
    let others = kiln::Backend::OpenCl.devices()?;
    if !is_pocl(&device.info().platform) || !others.iter().all(|other| is_pocl(&other.platform)) {
        return skip("pocl", "it has to be the only driver");
    }
    let folder = Folder::on(device);
    let mut build = folder.command("build saxpy.cl");
    // Not even root can make a folder inside a file.
    build.env("POCL_CACHE_DIR", folder.path("saxpy.cl/cache"));
    let said = finish(&mut build, 2).err;
    contains(&said, &["PoCL", "POCL_CACHE_DIR"]);
    assert!(!said.contains("install"), "{said}");
    Ok(())
}

/// Mesa 22's driver refuses `-g`, and its events all have the same times.
fn rusticl_builds_for_debugging_and_is_timed_truly() -> Outcome {
    let Some(library) = env::var_os("KILN_TEST_RUSTICL") else {
        return skip("rusticl", "KILN_TEST_RUSTICL is not set");
    };
    let folder = Folder::new();
    folder.write("rusticl.icd", library.as_encoded_bytes());
    folder.kernel("spin.*", SPIN);
    let on_rusticl = |line: &str| {
        let mut kiln = folder.command(line);
        kiln.env("OCL_ICD_VENDORS", folder.path(""))
            .envs([("LP_CL", "1"), ("RUSTICL_ENABLE", "llvmpipe")])
            .env_remove("OCL_ICD_FILENAMES")
            .env_remove("KILN_DEVICE");
        finish(&mut kiln, 0)
    };
    for flag in ["--debug", "--line-info"] {
        let run = "run saxpy.cl --global 4 -a 2 -a iota:4 -a fill:4:1 -a 4 --print y --no-cache";
        contains(
            &on_rusticl(&format!("{run} {flag}")).out,
            &["[1.0, 3.0, 5.0, 7.0]"],
        );
    }
    let report = on_rusticl(BENCH).json();
    let is_old = report["device"]["driver"]
        .as_str()
        .is_some_and(|version| version.starts_with("22."));
    assert!(report["clock"] == "the host's clock" || !is_old, "{report}");
    // No processor does 50,000 steps, each on the last one's result, in 10 µs.
    let long = items(&report["variants"])[0]["median"].as_f64();
    assert!(long > Some(10e-6), "{report}");
    Ok(())
}
