//! `kiln tune` and `kiln merge`, and loading what they write.

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;

use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};
use kiln_tune::{Fit, Winner};
use serde_json::Value;

use crate::bench::SPIN;
use crate::support::{Folder, contains, finish, items, kiln_path, wait_until};

kiln_testkit::tests! {
    every_device:
        the_faults_job_gives_each_kind_of_result,
        the_winner_is_correct_and_loads_for_the_nearest_size,
        large_outputs_are_checked_against_a_reference_kernel,
        a_killed_run_resumes_and_leaves_no_worker,
        a_changed_header_or_device_is_noticed;
    cuda: a_job_as_kernel_tuner_writes_it_is_tuned;
    opencl:
        a_runaway_compile_is_dropped,
        results_pass_the_t4_schema,
        mpi_ranks_take_a_shard_each_and_merge_joins_them,
        a_billion_points_are_sampled_in_little_memory,
        a_mistake_in_the_job_ends_the_run_and_harms_no_file,
}

const SPIN_JOB: &str = "
    file = 'spin.*'
    global = 'n'
    block = 'BLOCK'
    args = ['zeros:n', 'STEPS']
    problem = { n = 64 }
    parameters = { WRONG = [0, 1], STEPS = [400000, 50], BLOCK = [16, 32] }";

fn spin_folder(device: &Device) -> Folder {
    let folder = Folder::on(device);
    folder.kernel("spin.*", SPIN);
    folder.job("spin.toml", SPIN_JOB);
    folder
}

fn invalidities(results: &Value) -> Vec<String> {
    let line = |result: &Value| {
        let has_times = !items(&result["times"]["runtimes"]).is_empty();
        assert_eq!(has_times, result["invalidity"] == "correct", "{result}");
        assert_eq!(result["correctness"], u8::from(has_times));
        let first = result["configuration"]
            .as_object()
            .and_then(|values| values.values().next());
        format!(
            "{} {}",
            first.unwrap(),
            result["invalidity"].as_str().unwrap()
        )
    };
    let mut lines: Vec<_> = items(&results["results"]).iter().map(line).collect();
    lines.sort();
    lines
}

fn the_faults_job_gives_each_kind_of_result(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let job = if device.backend() == Backend::Cuda {
        "faults_cuda.json"
    } else {
        "faults.json"
    };
    let said = folder.succeeds(&format!("tune {job} --timeout 3 -o out.json"));
    let expected = [
        "0 correct",
        "0 correct",
        "0 correct",
        "1 compile",
        "2 timeout",
        "3 runtime",
        "4 correctness",
    ];
    assert_eq!(invalidities(&folder.read_json("out.json")), expected);
    contains(
        &said.out,
        &[
            "7 configurations",
            "3 correct",
            "does not compile",
            "timed out",
            "crashed",
            "is wrong",
        ],
    );
    assert_eq!(
        (folder.files(), folder.processes()),
        (vec!["out.json".into()], 0)
    );
    Ok(())
}

fn the_winner_is_correct_and_loads_for_the_nearest_size(device: &Device) -> Outcome {
    let folder = spin_folder(device);
    let summary = folder.json("tune spin.toml");
    assert_eq!(
        (&summary["correct"], &summary["binaries"]),
        (&4.into(), &2.into()),
        "{summary}"
    );
    assert_eq!(summary["influences"][0]["parameter"], "STEPS");
    contains(summary["reference"].as_str().unwrap(), &["WRONG=0"]);
    // OpenCL has neither.
    let (cuda_flags, shared_bytes) = match device.backend() {
        Backend::Cuda => ("--lto --shared-bytes 4*BLOCK", 32),
        _ => ("", 0),
    };
    folder.succeeds(&format!(
        "tune spin.toml --set n=1024 --set WRONG=0 --set STEPS=60 --set BLOCK=8 --line-info {cuda_flags}"
    ));
    let tunings = &folder.read_json("spin.results.json")["kiln"]["tunings"];
    let has_lto = |tuning: &Value| tuning["finalists"][0]["launch"]["lto"] == true;
    assert_eq!(items(tunings).iter().any(has_lto), !cuda_flags.is_empty());
    let has_line_info = |tuning: &Value| tuning["finalists"][0]["launch"]["line_info"] == true;
    assert!(items(tunings).iter().any(has_line_info));

    let load = |n| Winner::load(folder.path("spin.results.json"), "spin", device, &[n]);
    let (small, large) = (load(64)?.unwrap(), load(700)?.unwrap());
    assert_eq!(
        (small.fit(), small.int("STEPS"), small.int("WRONG")),
        (Fit::Exact, Some(50), Some(0))
    );
    assert_eq!(
        (large.fit(), large.block(), large.shared_bytes()),
        (Fit::NearestSize, Some([8, 1, 1]), shared_bytes)
    );

    assert_eq!(
        large.dims()?,
        Dims::global(700).block(8).shared_bytes(shared_bytes)
    );

    let kernel = large.build(
        device,
        &Source::file(folder.path("spin.*"))?,
        BuildOptions::new(),
    )?;
    let stream = device.stream()?;
    let mut y = stream.zeros::<f32>(8)?;
    // SAFETY: each of the eight threads touches its own element.
    unsafe { stream.launch(&kernel, Dims::global(8), (&mut y, 60))? };
    assert_eq!(stream.download(&y)?, [2.0; 8]);
    Ok(())
}

fn large_outputs_are_checked_against_a_reference_kernel(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    folder.kernel(
        "twice.*",
        "kernel void plain(global float* y) { y[get_global_id(0)] *= 2; }
         kernel void tuned(global float* y) {
             int i = get_global_id(0);
             y[i] += i == FLAW ? 0 : y[i];
         }",
    );
    folder.job(
        "twice.toml",
        "file = 'twice.*'\nkernel = 'tuned'\nargs = ['iota:2**17']\nglobal = '2**17'\nblock = 'BLOCK'
         parameters = { FLAW = [131071, -1, 777], BLOCK = [64, 128] }\nreference = { kernel = 'plain' }",
    );
    folder.succeeds("tune twice.toml -o out.json");
    let expected = ["-1 correct", "131071 correctness", "777 correctness"].map(|line| [line; 2]);
    assert_eq!(
        invalidities(&folder.read_json("out.json")),
        expected.as_flattened()
    );
    Ok(())
}

fn a_killed_run_resumes_and_leaves_no_worker(device: &Device) -> Outcome {
    let folder = spin_folder(device);
    let line =
        "tune spin.toml --set WRONG=0 --set BLOCK=32 --set STEPS=range(200000,200030) -o out.json";
    let journal = || fs::read_to_string(folder.path("out.json.journal")).unwrap_or_default();
    let mut kept = Vec::new();
    for results in [0, 3, 2] {
        let before = journal();
        let mut tune = folder.command(line).stderr(Stdio::null()).spawn()?;
        wait_until("there are results", || {
            let now = journal();
            // A run starts its journal afresh.
            let is_new = before.lines().count() < 2 || !now.starts_with(&before);
            is_new && now.lines().count() > results
        });
        tune.kill()?;
        tune.wait()?;
        wait_until("the workers end", || folder.processes() == 0);
        kept.extend(
            journal()
                .lines()
                .skip(1)
                .filter_map(|line| serde_json::from_str::<Value>(line).ok()),
        );
    }
    folder.write("out.json.journal", journal() + r#"{"timestamp": "cut sh"#);
    contains(
        &folder.succeeds(line).err,
        &[&format!("resuming with {} results", kept.len())],
    );
    assert_eq!(invalidities(&folder.read_json("out.json")).len(), 30);
    let measured: BTreeSet<_> = kept
        .iter()
        .map(|result| result["configuration"].to_string())
        .collect();
    assert!(
        kept.len() >= 5 && measured.len() == kept.len(),
        "nothing was measured twice"
    );
    Ok(())
}

fn a_changed_header_or_device_is_noticed(device: &Device) -> Outcome {
    let folder = spin_folder(device);
    folder.kernel("spin.*", &format!("#include \"extra.h\"\n{SPIN}"));
    folder.write("extra.h", "");
    let tune = || {
        folder
            .succeeds("tune spin.toml --where WRONG==0 --set STEPS=50 --set BLOCK=32 -o out.json")
            .err
    };
    tune();
    contains(&tune(), &["resuming with 1"]);

    folder.write("extra.h", "// new");
    let said = tune();
    assert!(
        said.contains("the source has changed") && !said.contains("resuming"),
        "{said}"
    );
    assert!(
        folder
            .files()
            .iter()
            .any(|name| name.starts_with("out.json.outdated"))
    );

    let results = fs::read_to_string(folder.path("out.json"))?;
    folder.write(
        "out.json",
        results.replace(&device.info().name, "An older device"),
    );
    let said = tune();
    assert!(
        said.contains("another device, An older device") && !said.contains("resuming"),
        "{said}"
    );
    assert_eq!(
        items(&folder.read_json("out.json")["kiln"]["tunings"]).len(),
        2
    );
    Ok(())
}

fn a_runaway_compile_is_dropped(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    // Each macro doubles the one before.
    let doubling = |level| format!("#define M{} (M{level} + M{level})\n", level + 1);
    let macros: String = (0..40).map(doubling).collect();
    let kernel = "kernel void one(global float* y) { y[0] = 1; }";
    folder.kernel(
        "slow.*",
        &format!("#define M0 0\n{macros}#if SLOW\n#if M40\n#endif\n#endif\n{kernel}"),
    );
    // SLOW=0 is the reference, so the cache has it by the time that the limit applies.
    let line = "tune slow.* --global 1 -a zeros:1 --set SLOW=0,1 --build-timeout 4 -o out.json";
    contains(&folder.succeeds(line).out, &["the compiler timed out"]);
    assert_eq!(
        invalidities(&folder.read_json("out.json")),
        ["0 correct", "1 compile"]
    );
    Ok(())
}

fn a_job_as_kernel_tuner_writes_it_is_tuned(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    let job = include_str!("../../../kiln-tune/src/job/kernel-tuner.json");
    folder.write("job.json", job.replace("[3, 5]", "[5]"));
    folder.write(
        "blur.cu",
        "__constant__ float weights[5];
         __global__ void blur(float* out, float* in, float* passed) {
             for (int t = 0; t < tile; t++) {
                 int x = (blockIdx.x * tile + t) * block_size_x + threadIdx.x;
                 if (x >= 1000 || blockIdx.y || threadIdx.y) return;
                 for (int i = 0; i < radius; i++) out[x] += in[x + i] * (tile > 1 ? weights : passed)[i];
             }
         }",
    );
    let summary = folder.json("tune job.json");
    assert_eq!(
        (&summary["evaluated"], &summary["correct"]),
        (&7.into(), &7.into()),
        "{summary}"
    );
    Ok(())
}

fn results_pass_the_t4_schema(device: &Device) -> Outcome {
    let folder = spin_folder(device);
    let Some(schemas) = std::env::var_os("KILN_TEST_KERNEL_TUNER") else {
        return skip("kernel-tuner", "KILN_TEST_KERNEL_TUNER is not set");
    };
    folder.succeeds("tune faults.json --where FAULT!=2 -o out.json");
    let check = "import json, sys\n\
                 sys.path.insert(0, sys.argv[1])\n\
                 import jsonschema\n\
                 schema = json.load(open(sys.argv[1] + '/kernel_tuner/schema/T4/1.0.0/results-schema.json'))\n\
                 results = json.load(open('out.json'))\n\
                 jsonschema.validate(results, schema)\n\
                 print(len(results['results']))";
    let said = finish(
        folder
            .program("python3")
            .args(["-c", check])
            .arg(std::path::absolute(schemas)?),
        0,
    );
    assert_eq!(said.out.trim(), "6");
    Ok(())
}

fn mpi_ranks_take_a_shard_each_and_merge_joins_them(device: &Device) -> Outcome {
    let folder = spin_folder(device);
    if folder
        .program("mpirun.openmpi")
        .arg("--version")
        .output()
        .is_err()
    {
        return skip("mpi", "Debian's openmpi-bin is not installed");
    }
    let mut mpirun = folder.program("mpirun.openmpi");
    mpirun.args("--allow-run-as-root --oversubscribe --bind-to none -n 3".split(' '));
    finish(
        mpirun
            .arg(kiln_path())
            .args(folder.arguments("tune spin.toml -j 1 -o out.json")),
        0,
    );

    let part = |index| items(&folder.read_json(&format!("out.{index}-of-3.json"))["results"]).len();
    assert_eq!(part(0) + part(1) + part(2), 8);
    contains(
        &folder.succeeds("merge out.0-of-3.json out.2-of-3.json").err,
        &["lacks the shards 1/3"],
    );
    let merged = &folder.json("merge out.0-of-3.json out.1-of-3.json out.2-of-3.json -o all.json")
        ["tunings"][0];
    assert_eq!(
        (&merged["evaluated"], &merged["correct"]),
        (&8.into(), &4.into())
    );
    assert_eq!(merged["finalists"][0]["configuration"]["STEPS"], 50);
    contains(
        &folder.succeeds("tune spin.toml -o all.json").err,
        &["resuming with 8"],
    );
    Ok(())
}

fn a_billion_points_are_sampled_in_little_memory(device: &Device) -> Outcome {
    if !cfg!(target_os = "linux") {
        return skip("linux", "it reads the peak from /proc");
    }
    let folder = spin_folder(device);
    let axes: String = (0..9)
        .map(|axis| format!(" --set p{axis}=range(10)"))
        .collect();
    let line = format!(
        "tune spin.toml --set WRONG=0 --set BLOCK=32 --set STEPS=50 {axes} --where p1!=p2 --budget 32"
    );
    let mut tune = folder.command(&line).stdout(Stdio::null()).spawn()?;
    let mut peak_kib = 0;
    while tune.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", tune.id())).unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        peak_kib = peak.map_or(Ok(peak_kib), str::parse)?;
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert_eq!(
        invalidities(&folder.read_json("spin.results.json")).len(),
        32
    );
    assert!((1..100 << 10).contains(&peak_kib), "{peak_kib} KiB");
    Ok(())
}

fn a_mistake_in_the_job_ends_the_run_and_harms_no_file(device: &Device) -> Outcome {
    let folder = spin_folder(device);
    let before = folder.files();
    folder.fails(
        "tune spin.toml -a zeros:64",
        2,
        &["takes 2 arguments, but 1"],
    );
    folder.fails(
        "tune spin.toml --where BLOCK>99",
        2,
        &["spin.toml", "`BLOCK>99` refuses every"],
    );
    folder.fails(
        "tune spin.toml -o faults.json",
        2,
        &["faults.json", "not a results file"],
    );
    folder.fails(
        "tune spin.toml --strategy annealing",
        2,
        &["exhaustive, random, guided"],
    );
    assert_eq!(folder.files(), before);
    assert!(folder.read_json("faults.json")["ConfigurationSpace"].is_object());
    Ok(())
}
