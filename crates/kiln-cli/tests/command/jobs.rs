//! `kiln build JOB`, and the compiler that a job names.

use kiln::Device;
use kiln_testkit::{Outcome, skip};

use crate::support::{Folder, contains, finish};

kiln_testkit::tests! {
    every_device: a_job_is_checked_and_built_without_running;
    nvrtc: a_cuda_job_needs_no_gpu;
    cuda: a_job_is_tuned_with_nvcc;
    host: a_job_or_a_flag_chooses_nvcc,
}

const JOB: &str = "
    file = 'saxpy.*'
    cover = 'n'
    block = 'B'
    args = [2, 'iota:n', 'zeros:n', 'n']
    constraints = ['B != 64']
    problem = { n = 100 }
    parameters = { B = [32, 64, 128] }
    reference = { expect = { y = 'each:n:2*i' } }";

fn a_job_is_checked_and_built_without_running(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.job("job.toml", JOB);
    contains(
        &folder.succeeds("build job.toml").out,
        &["B=32, of 2 configurations", "saxpy(float a"],
    );
    folder.kernel("other.*", "kernel void other(int n) {}");
    for (right, wrong, words) in [
        ("[2, ", "[", &["takes 4 arguments, but 3"][..]),
        ("'iota:n'", "'f64:iota:n'", &["argument 1", "float"]),
        ("'iota:n'", "'gone.npy'", &["gone.npy"]),
        ("B != 64", "B > 500", &["space", "empty"]),
        (
            "block = 'B'",
            "block = '32 // (128 - B)'",
            &["with B=128", "`block`"],
        ),
        ("{ y =", "{ z =", &["`z`"]),
        (
            "reference = {",
            "reference = { file = 'other.*',",
            &["the reference", "takes 1"],
        ),
    ] {
        folder.job("wrong.toml", &JOB.replace(right, wrong));
        folder.fails("build wrong.toml", 2, &[&["wrong.toml"], words].concat());
    }
    Ok(())
}

fn a_cuda_job_needs_no_gpu() -> Outcome {
    let folder = Folder::new();
    folder.write("job.toml", JOB.replace(".*", ".cu"));
    for (line, arch) in [
        ("build job.toml --json", "sm_80"),
        ("build job.toml --json --arch sm_90", "sm_90"),
    ] {
        let built = finish(folder.command(line).env("CUDA_VISIBLE_DEVICES", ""), 0).json();
        assert_eq!(
            (&built["archs"][0], &built["configurations"]),
            (&arch.into(), &2.into())
        );
        assert_eq!(built["configuration"]["B"], 32);
    }
    Ok(())
}

/// A folder whose `saxpy.cu` only nvcc compiles.
fn for_nvcc(folder: Folder) -> Option<Folder> {
    let text = std::fs::read_to_string(folder.path("saxpy.cu")).unwrap();
    folder.write(
        "saxpy.cu",
        format!("#ifdef __CUDACC_RTC__\n#error not this one\n#endif\n{text}"),
    );
    folder.write(
        "job.toml",
        format!("compiler = 'nvcc'\n{}", JOB.replace(".*", ".cu")),
    );
    kiln::sys::toolkit::nvcc().map(|_| folder)
}

fn a_job_or_a_flag_chooses_nvcc() -> Outcome {
    let Some(folder) = for_nvcc(Folder::new()) else {
        return skip("nvcc", "it was not found");
    };
    for line in [
        "build job.toml --arch sm_90",
        "build saxpy.cu --compiler nvcc --arch sm_90",
    ] {
        contains(
            &folder.succeeds(line).out,
            &["saxpy(float a, const float* x", "registers"],
        );
    }
    let mut build = folder.command("build job.toml --arch sm_90");
    contains(
        &finish(build.env("CUDACXX", "no-such-nvcc"), 2).err,
        &["nvcc was not found", "CUDACXX"],
    );
    Ok(())
}

fn a_job_is_tuned_with_nvcc(device: &Device) -> Outcome {
    let Some(folder) = for_nvcc(Folder::on(device)) else {
        return skip("nvcc", "it was not found");
    };
    assert_eq!(folder.json("tune job.toml")["correct"], 2);
    let winner = kiln_tune::Winner::load(folder.path("job.results.json"), "saxpy", device, &[100])?;
    let source = kiln::Source::file(folder.path("saxpy.cu"))?;
    winner
        .ok_or("no winner")?
        .build(device, &source, kiln::BuildOptions::new())?;
    Ok(())
}
