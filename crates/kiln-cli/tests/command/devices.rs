//! `kiln devices` and `kiln doctor`.

use kiln::Device;
use kiln_testkit::Outcome;

use crate::support::{Folder, contains, finish, items};

kiln_testkit::tests! {
    every_device: the_device_is_listed_and_passes_the_doctors_test;
    host: with_no_driver_each_command_says_why,
}

fn the_device_is_listed_and_passes_the_doctors_test(device: &Device) -> Outcome {
    let info = device.info();
    contains(
        &Folder::new().succeeds("devices").out,
        &[&info.id(), &info.name],
    );
    let folder = Folder::on(device);
    assert_eq!(
        folder.json("devices")["devices"][0]["compute_units"],
        info.compute_units
    );
    let doctor = folder.json("doctor");
    let checks = items(&doctor["checks"]);
    assert_eq!(
        Vec::from_iter(checks.iter().filter_map(|check| check["id"].as_str())).join(" "),
        "cuda-driver nvrtc cuda-headers nvjitlink cupti opencl-loader cache cuda-devices \
         opencl-devices "
            .to_owned()
            + &info.id()
    );
    let trial = &checks[checks.len() - 1];
    assert!(doctor["ready"] == true && trial["ok"] == true, "{doctor}");
    Ok(())
}

fn with_no_driver_each_command_says_why() -> Outcome {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("no vendors"))?;
    let without_drivers = |line, code| {
        let mut command = folder.command(line);
        command
            .env("OCL_ICD_VENDORS", folder.path("no vendors"))
            .env_remove("OCL_ICD_FILENAMES");
        finish(
            command
                .env("CUDA_VISIBLE_DEVICES", "")
                .env_remove("KILN_DEVICE"),
            code,
        )
    };
    contains(
        &without_drivers("devices", 2).err,
        &["no CUDA or OpenCL device", "CUDA:", "OpenCL:"],
    );
    contains(
        &without_drivers("doctor", 1).out,
        &["no device can run kernels"],
    );
    contains(
        &without_drivers("run faults.cl --global 1 -a zeros:1", 2).err,
        &["OpenCL"],
    );
    contains(
        &without_drivers("run faults.cu --global 1 -a zeros:1", 2).err,
        &["CUDA"],
    );
    Ok(())
}
