//! Results files: what makes them stale, what is tried again, and what `merge` keeps.

use std::fs;
use std::process::{Child, Stdio};

use kiln::Device;
use kiln_testkit::Outcome;
use serde_json::{Value, json};

use crate::support::{Folder, contains, finish, items, wait_until};

kiln_testkit::tests! {
    host:
        merging_keeps_what_the_output_held,
        merges_at_once_lose_nothing,
        other_tuners_files_are_read_in_their_own_units;
    every_device:
        a_header_that_a_macro_or_a_flag_reaches_is_watched,
        a_header_that_is_linked_into_two_folders_finds_each_neighbour;
    opencl:
        a_header_that_did_not_compile_or_was_absent_is_tried_again,
        an_edit_during_the_run_mixes_no_results,
        a_worker_that_is_ended_from_outside_costs_no_candidate,
        no_more_compilers_start_than_there_is_work_for,
}

const SAMPLE: &str = include_str!("../../../kiln-tune/src/results/version-1.json");

/// The sample's two tunings, with the first at another size.
fn sample_at(size: usize) -> String {
    SAMPLE.replace(r#"{"n": 1000}"#, &format!(r#"{{"n": {size}}}"#))
}

fn sizes(results: &Value) -> Vec<u64> {
    let tunings = items(&results["kiln"]["tunings"]).iter();
    let mut sizes = Vec::from_iter(tunings.filter_map(|tuning| tuning["problem"]["n"].as_u64()));
    sizes.sort();
    assert_eq!(items(&results["results"]).len(), sizes.len());
    sizes
}

fn merging_keeps_what_the_output_held() -> Outcome {
    let folder = Folder::new();
    folder.write("all.json", sample_at(1));
    folder.write("new.json", sample_at(2));
    folder.succeeds("merge new.json -o all.json");
    assert_eq!(sizes(&folder.read_json("all.json")), [1, 2, 1_000_000]);

    folder.write("new.json", sample_at(2).replace("00009\"", "00008\""));
    let said = folder.succeeds("merge new.json -o all.json");
    contains(&said.err, &["another source", "all.json.outdated-"]);
    assert_eq!(sizes(&folder.read_json("all.json")), [1, 2, 1_000_000]);
    assert_eq!(sizes(&folder.read_json(&folder.files()[1])), [2, 1_000_000]);
    Ok(())
}

fn merges_at_once_lose_nothing() -> Outcome {
    let folder = Folder::new();
    let start = |size| {
        folder.write(&format!("{size}.json"), sample_at(size));
        let mut merge = folder.command(&format!("merge {size}.json -o all.json"));
        merge.stdout(Stdio::null()).spawn()
    };
    for merge in Vec::from_iter((1..=8).map(start)) {
        assert!(merge?.wait()?.success());
    }
    assert_eq!(sizes(&folder.read_json("all.json")).len(), 9);
    Ok(())
}

fn other_tuners_files_are_read_in_their_own_units() -> Outcome {
    let folder = Folder::new();
    let result = |b: u32, runtimes: Value, time: Value, invalidity: &str| {
        json!({"configuration": {"B": b}, "times": {"runtimes": runtimes, "framework": 3000},
               "invalidity": invalidity, "correctness": 1, "compilation_data": {"registers": b},
               "measurements": [{"name": "time", "value": time, "unit": ""}]})
    };
    let results = [
        result(32, json!([2000.0]), json!(2000.0), "correct"),
        result(64, json!([]), json!(1000), " Correct"),
        result(128, json!([0.0]), json!("RuntimeFailedConfig"), "runtime"),
    ];
    let write = |name, unit: &str| {
        let file = json!({"metadata": {"timeunit": unit}, "results": results});
        folder.write(name, file.to_string());
    };
    for (unit, seconds) in [("miliseconds", 1.0), ("microseconds", 1e-3)] {
        write("t4.json", unit);
        let merged = folder.json(&format!("merge t4.json t4.json -o {unit}.json"));
        let [tuning] = items(&merged["tunings"]) else {
            panic!("{merged}")
        };
        assert_eq!([&tuning["evaluated"], &tuning["correct"]], [3, 2]);
        let best = &tuning["finalists"][0];
        assert!(best["configuration"]["B"] == 64 && best["median"] == seconds);
    }
    folder.succeeds("merge microseconds.json -o again.json");
    let first = &folder.read_json("again.json")["results"][0];
    assert!(first["compilation_data"]["registers"] == 32 && first["times"]["framework"] == 3.0);

    finish(folder.program("gzip").arg("t4.json"), 0);
    let merged = folder.json("merge t4.json.gz -o unzipped.json");
    assert_eq!(merged["tunings"][0]["correct"], 2);

    write("t4.json", "cycles");
    folder.fails("merge t4.json", 2, &["t4.json", "`cycles`"]);
    let odd = json!({"results": [result(32, json!([1]), json!(1), "ok")]});
    folder.write("t4.json", odd.to_string());
    folder.fails("merge t4.json", 2, &["`invalidity` is `ok`"]);
    folder.fails("merge faults.json", 2, &["not a results file"]);
    Ok(())
}

/// `SLIP` makes a candidate wrong, and the job's first line says how its header is found.
fn slip_folder(device: &Device, include: &str, keys: &str) -> Folder {
    let folder = Folder::on(device);
    let kernel = "kernel void k(global int* y) { y[0] = 1 + SLIP; }";
    folder.kernel("k.*", &format!("#include {include}\n{kernel}"));
    fs::create_dir(folder.path("inc")).unwrap();
    let job = "file = 'k.*'\nglobal = 1\nargs = ['zeros:1']\nreference.expect.y = 'fill:1:1'";
    folder.job("job.toml", &format!("{keys}\n{job}"));
    folder
}

fn a_header_that_a_macro_or_a_flag_reaches_is_watched(device: &Device) -> Outcome {
    for (include, key) in [
        ("HEADER", "defines.HEADER = '\"inc/slip.h\"'"),
        ("<slip.h>", "flags = ['-Iinc']"),
        ("<slip.h>", "flags = ['F']\nparameters.F = ['-Iinc']"),
    ] {
        let folder = slip_folder(device, include, key);
        let tune = || folder.succeeds("tune job.toml --set V=0,1 --json");
        folder.write("inc/slip.h", "#define SLIP V");
        assert_eq!(tune().json()["correct"], 1);
        contains(&tune().err, &["resuming with 2"]);

        folder.write("inc/slip.h", "#define SLIP 0");
        let said = tune();
        contains(&said.err, &["the source has changed"]);
        assert_eq!(said.json()["correct"], 2, "{key}");
    }
    Ok(())
}

fn a_header_that_is_linked_into_two_folders_finds_each_neighbour(device: &Device) -> Outcome {
    let folder = Folder::on(device);
    for (name, value) in [("a", 1), ("b", 2)] {
        fs::create_dir(folder.path(name))?;
        folder.write(&format!("{name}/config.h"), format!("+ {value}\n"));
        std::os::unix::fs::symlink("../shared.h", folder.path(&format!("{name}/shared.h")))?;
    }
    let sum = "y[0] = 0\n#include \"a/shared.h\"\n#include \"b/shared.h\"\n;";
    folder.kernel("k.*", &format!("kernel void k(global int* y) {{ {sum} }}"));
    // These are the sums that `cpp` gives.
    for (first_line, right) in [("", 3), ("#pragma once", 1)] {
        folder.write("shared.h", format!("{first_line}\n#include \"config.h\"\n"));
        folder.succeeds(&format!(
            "run k.* --global 1 -a zeros:1 --expect y=fill:1:{right}"
        ));
    }
    Ok(())
}

fn a_header_that_did_not_compile_or_was_absent_is_tried_again(device: &Device) -> Outcome {
    let keys = r#"parameters.HEADER = ['"good.h"', '"bad.h"', '"absent.h"']
                  include_dirs = ['inc']"#;
    let folder = slip_folder(device, "HEADER", keys);
    folder.write("inc/good.h", "#define SLIP 0");
    folder.write("bad.h", "#error");
    assert_eq!(folder.json("tune job.toml")["correct"], 1);
    folder.write("bad.h", "#define SLIP 0");
    folder.write("absent.h", "#define SLIP 0");
    assert_eq!(folder.json("tune job.toml")["correct"], 3);
    // This one is found ahead of the one in `inc`.
    folder.write("good.h", "#define SLIP 1");
    assert_eq!(folder.json("tune job.toml")["correct"], 2);
    Ok(())
}

/// Ten configurations in two builds. The second is made well after the first result.
const LONG_RUN: &str = "tune job.toml --set V=0,1 --set UNUSED=range(5) -j 1 --json";

/// Starts [`LONG_RUN`], and stops it for as long as `meanwhile` takes once it has a result.
fn interrupted(folder: &Folder, meanwhile: impl FnOnce(&Child)) -> std::io::Result<Child> {
    let mut tune = folder.command(LONG_RUN);
    let tune = tune.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    wait_until("there is a result", || {
        let journal = fs::read_to_string(folder.path("job.results.json.journal"));
        journal.is_ok_and(|journal| journal.contains("invalidity"))
    });
    signal(tune.id(), libc::SIGSTOP);
    meanwhile(&tune);
    signal(tune.id(), libc::SIGCONT);
    Ok(tune)
}

fn signal(process: u32, signal: i32) {
    // SAFETY: it takes only numbers, and the process is one that this test has started.
    assert_eq!(unsafe { libc::kill(process as i32, signal) }, 0);
}

fn an_edit_during_the_run_mixes_no_results(device: &Device) -> Outcome {
    let folder = slip_folder(device, "\"slip.h\"", "");
    folder.write("slip.h", "#define SLIP (0 * V)");
    let kernel = fs::read(folder.path("k.*"))?;
    let tune = interrupted(&folder, |_| folder.write("k.*", "broken"))?.wait_with_output()?;
    contains(&String::from_utf8(tune.stderr)?, &["its earlier text"]);
    assert_eq!(
        serde_json::from_slice::<Value>(&tune.stdout)?["correct"],
        10
    );
    folder.write("k.*", kernel);
    contains(&folder.succeeds(LONG_RUN).err, &["resuming with 10"]);

    for edit in ["broken", "#define SLIP V"] {
        fs::remove_file(folder.path("job.results.json"))?;
        let tune = interrupted(&folder, |_| folder.write("slip.h", edit))?.wait_with_output()?;
        contains(&String::from_utf8(tune.stderr)?, &["slip.h changed during"]);
        folder.write("slip.h", "#define SLIP (0 * V)");
        let said = folder.succeeds(LONG_RUN);
        assert!(said.json()["correct"] == 10 && said.err.contains("resuming"));
    }
    Ok(())
}

fn a_worker_that_is_ended_from_outside_costs_no_candidate(device: &Device) -> Outcome {
    let folder = slip_folder(device, "\"slip.h\"", "");
    folder.write("slip.h", "#define SLIP (0 * V)");
    let end_its_workers = |tune: &Child| {
        let parent = format!("\nPPid:\t{}\n", tune.id());
        let is_its_child = |process: &u32| {
            let status = fs::read_to_string(format!("/proc/{process}/status"));
            status.is_ok_and(|status| status.contains(&parent))
        };
        let names = fs::read_dir("/proc").unwrap().flatten();
        let all = names.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let workers = Vec::from_iter(all.filter(is_its_child));
        assert_eq!(workers.len(), 2);
        workers.iter().for_each(|&id| signal(id, libc::SIGKILL));
    };
    let tune = interrupted(&folder, end_its_workers)?.wait_with_output()?;
    assert_eq!(
        serde_json::from_slice::<Value>(&tune.stdout)?["correct"],
        10
    );
    Ok(())
}

fn no_more_compilers_start_than_there_is_work_for(device: &Device) -> Outcome {
    let folder = slip_folder(device, "\"slip.h\"", "");
    folder.write("slip.h", "#define SLIP 0");
    let line = format!("tune job.toml --set V=0,1 -j {}", usize::MAX);
    assert_eq!(folder.json(&line)["correct"], 2);
    Ok(())
}
