//! A launch of a program that uses kiln, from its graph to a tuned winner.

use std::env;

use kiln::prelude::*;
use kiln_testkit::Outcome;

use super::{capture, identical, job};
use crate::support::{Folder, contains, items};

kiln_testkit::tests! {
    nvrtc: an_emulated_kiln_program_gives_its_source_to_tune;
    every_device: a_kiln_program_gives_its_source_to_tune,
}

/// Makes this test program the one that is captured.
const GUEST: &str = "KILN_TEST_CAPTURED";
const KERNEL: &str = "
kernel void strided(global const float* x, global float* y, int n) {
    for (int i = get_global_id(0); i < n; i += BLOCK) y[i] += SCALE * x[i];
}";

pub fn run_if_asked() {
    if env::var_os(GUEST).is_some() {
        guest().unwrap();
        std::process::exit(0);
    }
}

fn guest() -> Outcome {
    let stream = Device::best()?.stream()?;
    let file =
        ["strided.cl", "strided.cu"][usize::from(stream.device().backend() == Backend::Cuda)];
    let options = BuildOptions::new()
        .define("BLOCK", 32)
        .define("SCALE", "0.5f");
    let kernel = stream
        .device()
        .build(&Source::file(file)?, &options)?
        .kernel("strided")?;
    let (x, mut y) = (stream.filled(1000, 2.0f32)?, stream.zeros::<f32>(1000)?);
    // SAFETY: the kernel touches only the first 1000 elements, and writes only y.
    let mut graph = stream.record(|recorder| unsafe {
        recorder.launch(&kernel, Dims::grid(1).block(32), (&x, &mut y, 1000))
    })?;
    (0..3).try_for_each(|_| stream.replay(&mut graph))?;
    println!("{}", stream.download(&y)?[999]);
    Ok(())
}

fn capture_and_tune(device: &Device) -> Outcome {
    let (folder, id) = (Folder::new(), device.info().id());
    let written = Folder::on(device);
    written.kernel("strided.*", KERNEL);
    let source = written.path("strided.*");
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    std::fs::copy(&source, folder.path(&name))?;

    let mut command = capture(&folder, &format!("-k strided --skip 2 --device {id}"), "");
    let (said, summary) = identical(command.arg(env::current_exe()?).env(GUEST, "1"));
    assert_eq!((&*said.out, &summary["file"]), ("3\n", &name.into()));
    contains(&job(&folder), &["BLOCK = \"32\"", "\"i32:1000\""]);
    let ran = folder.json(&format!("run taken --device {id} --print y"));
    assert_eq!(ran["arrays"][0]["values"][999], 3.0);

    let tuned = folder.json(&format!(
        "tune taken --device {id} --set BLOCK=8,16,32 --block BLOCK --grid 1"
    ));
    assert_eq!(
        (&tuned["correct"], &tuned["binaries"]),
        (&3.into(), &3.into()),
        "{tuned}"
    );
    let winner =
        kiln_tune::Winner::load(folder.path("taken.results.json"), "strided", device, &[])?;
    let best = &items(&tuned["finalists"])[0]["configuration"]["BLOCK"];
    assert_eq!(winner.ok_or("no winner")?.int("BLOCK"), best.as_i64());
    Ok(())
}

fn an_emulated_kiln_program_gives_its_source_to_tune() -> Outcome {
    capture_and_tune(&Device::open("emulator")?)
}

fn a_kiln_program_gives_its_source_to_tune(device: &Device) -> Outcome {
    capture_and_tune(device)
}
