//! `--specialize`, for `run`, `bench` and `tune`.

use std::process::Stdio;

use kiln::Device;
use kiln_testkit::Outcome;
use kiln_tune::Winner;
use serde_json::{Value, json};

use crate::support::{Folder, contains, finish, items};

kiln_testkit::tests! {
    nvrtc:
        run_launches_the_specialised_kernel,
        bench_times_it_beside_the_plain_one,
        tune_tries_both_and_the_winner_says_which,
        a_kernel_that_cannot_be_specialised_runs_plain_and_says_why;
    opencl: opencl_runs_plain_and_says_why,
}

/// It adds 100 where it is specialised, since launch bounds then expand to nothing.
const TELLING: &str = "#define QUOTE(text) #text
    #define EXPANDED(text) QUOTE(text)
    __global__ void telling(int* y, const size_t* steps, int n) {
        int specialize = sizeof EXPANDED(__launch_bounds__(1)) == 1;
        if (threadIdx.x < n) y[threadIdx.x] = threadIdx.x * steps[1] + 100 * specialize;
    }";
const LAUNCH: &str = "--device emulator --grid 1 --block 4 -a zeros:3 -a iota:2 -a 3";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("telling.cu", TELLING);
    folder
}

fn run_launches_the_specialised_kernel() -> Outcome {
    let folder = folder();
    for (flags, is_specialized, y) in [
        ("", false, [0, 1, 2]),
        ("--specialize", true, [100, 101, 102]),
        ("--specialize --repeat 3", true, [100, 101, 102]),
    ] {
        let ran = folder.json(&format!("run telling.cu {LAUNCH} --print y {flags}"));
        assert_eq!(ran["specialized"], is_specialized);
        assert_eq!(ran["arrays"][0]["values"], json!(y));
    }
    // The source is compiled twice, and a pipe can be read only once.
    if cfg!(target_os = "linux") {
        let mut cat = folder.program("cat");
        let mut cat = cat.arg("telling.cu").stdout(Stdio::piped()).spawn()?;
        let mut command = folder.command(&format!("run /dev/stdin {LAUNCH} --specialize"));
        let said = finish(command.stdin(cat.stdout.take().unwrap()), 0);
        contains(&said.out, &["(telling, specialised)"]);
        cat.wait()?;
    }
    Ok(())
}

fn bench_times_it_beside_the_plain_one() -> Outcome {
    let folder = folder();
    let line = format!("bench telling.cu {LAUNCH} --specialize --max-time 0.01");
    let timed = folder.json(&format!("{line} --set UNUSED=1,2"));
    let form = |row: &Value| format!("{} {}", row["configuration"], row["specialized"]);
    let mut forms = Vec::from_iter(items(&timed["variants"]).iter().map(form));
    forms.sort();
    let expected = ["1} false", "1} true", "2} false", "2} true"];
    assert_eq!(forms, expected.map(|end| format!("{{\"UNUSED\":{end}")));
    assert_eq!(timed["specialized"], true);
    // Both are held to the reference, so each must have run.
    folder.fails(&format!("{line} --expect y=iota:3"), 1, &["100"]);
    folder.fails(&format!("{line} --expect y=each:3:i+100"), 1, &["100"]);
    Ok(())
}

fn tune_tries_both_and_the_winner_says_which() -> Outcome {
    let (folder, device) = (folder(), Device::open("emulator")?);
    for (expected, is_specialized) in [("iota:3", false), ("each:3:i+100", true)] {
        let tuned = folder.json(&format!(
            "tune telling.cu {LAUNCH} --specialize --expect y={expected} -o {is_specialized}.json"
        ));
        assert_eq!(
            (&tuned["evaluated"], &tuned["correct"]),
            (&json!(2), &json!(1))
        );
        let results = folder.path(&format!("{is_specialized}.json"));
        let winner = Winner::load(results, "telling", &device, &[])?.unwrap();
        assert_eq!(winner.is_specialized(), is_specialized);
    }
    Ok(())
}

fn a_kernel_that_cannot_be_specialised_runs_plain_and_says_why() -> Outcome {
    let folder = Folder::new();
    let text = "__device__ int count; __global__ void k(int* y) { *y = ++count > 0; }";
    folder.write("k.cu", text);
    let launch = "k.cu --device emulator --global 1 -a zeros:1";
    expect_plain(&folder, launch, "variable `count`")
}

fn opencl_runs_plain_and_says_why(device: &Device) -> Outcome {
    let launch = "saxpy.cl --global 4 -a 2 -a iota:4 -a zeros:4 -a 4";
    expect_plain(&Folder::on(device), launch, "only CUDA")
}

fn expect_plain(folder: &Folder, launch: &str, cause: &str) -> Outcome {
    for command in ["run", "bench --max-time 0.01 --no-peak"] {
        let said = folder.succeeds(&format!("{command} {launch} --specialize --json"));
        contains(&said.err, &["cannot specialise", cause, "it runs plain"]);
        assert_eq!(said.json()["specialized"], false);
        assert!(said.json()["variants"][1].is_null());
    }
    let tuned = folder.json(&format!("tune {launch} --specialize"));
    assert_eq!(tuned["correct"], 1);
    contains(&tuned["dropped"][0]["reason"].to_string(), &[cause]);
    Ok(())
}
