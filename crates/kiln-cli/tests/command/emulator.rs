//! `--device emulator` and `kiln emulate`.

use std::collections::BTreeSet;
use std::env;

use kiln::{Backend, Device};
use kiln_testkit::{Outcome, skip};

use crate::support::{Folder, Said, contains, finish, kiln_path, wait_until};

kiln_testkit::tests! {
    nvrtc:
        with_no_gpu_the_command_suggests_the_emulator,
        a_bug_is_reported_with_its_line_and_thread,
        an_endless_kernel_obeys_the_timeout,
        its_times_are_never_a_gpus,
        a_program_that_uses_kiln_takes_it_for_its_driver;
    cuda: the_driver_does_what_was_recorded;
    host:
        the_emulated_driver_does_what_a_gpus_did,
        libraries_pools_clones_and_registered_memory_work,
        a_missing_edge_or_wait_is_a_race,
        the_seed_decides_the_order_of_unordered_work,
        what_it_lacks_is_refused_by_name,
        the_runtime_api_is_refused,
        the_program_keeps_its_status_and_leaves_nothing_behind,
}

const SAXPY: &str = "saxpy.cu --global 64 --block 32 -a 2 -a iota:64 -a fill:64:1";

fn with_no_gpu_the_command_suggests_the_emulator() -> Outcome {
    let folder = Folder::new();
    let without_gpu = |line: &str, code| {
        let mut command = folder.command(line);
        finish(
            command
                .env("CUDA_VISIBLE_DEVICES", "")
                .env_remove("KILN_DEVICE"),
            code,
        )
    };
    let run = format!("run {SAXPY} -a 64 --print y");
    contains(&without_gpu(&run, 2).err, &["--device emulator"]);
    let said = without_gpu(&format!("{run} --device emulator"), 0);
    contains(
        &said.out,
        &["(emulator:0)", "to emulate", "y = [1.0, 3.0, 5.0,"],
    );
    contains(
        &finish(folder.command(&run).env("KILN_DEVICE", "emulator:1"), 0).out,
        &["(emulator:1)"],
    );
    for line in ["devices", "doctor"] {
        let said = folder.command(line).output()?;
        contains(
            &String::from_utf8([said.stdout, said.stderr].concat())?,
            &["--device emulator"],
        );
    }
    let bad_setting = finish(
        folder
            .command(&run)
            .env("KILN_DEVICE", "emulator")
            .env("KILN_EMULATOR_CHECKS", "some"),
        1,
    );
    contains(
        &bad_setting.err,
        &["KILN_EMULATOR_CHECKS is `some`", "`all` or `bounds`"],
    );
    Ok(())
}

fn a_bug_is_reported_with_its_line_and_thread() -> Outcome {
    let folder = Folder::new();
    // A read, which no guard band could see.
    let short =
        "run saxpy.cu --device emulator --global 64 --block 32 -a 2 -a iota:63 -a fill:64:1 -a 64";
    folder.fails(short, 1, &["`saxpy`", "saxpy.cu:3", "block 1, thread 31"]);
    folder.write(
        "reverse.cu",
        include_str!("../../../../cases/missing_barrier.cu"),
    );
    let race = "run reverse.cu --device emulator --grid 1 --block 64 -a iota:64";
    folder.fails(race, 1, &["race", "reverse.cu:4", "reverse.cu:5"]);
    finish(
        folder.command(race).env("KILN_EMULATOR_CHECKS", "bounds"),
        0,
    );
    Ok(())
}

fn an_endless_kernel_obeys_the_timeout() -> Outcome {
    let folder = Folder::new();
    folder.write(
        "count.cu",
        "__global__ void count(unsigned* y) { for (;;) atomicAdd(y, 1); }",
    );
    folder.fails(
        "run count.cu --device emulator --global 1 -a zeros:1 --timeout 0.3",
        1,
        &["--timeout"],
    );
    Ok(())
}

fn its_times_are_never_a_gpus() -> Outcome {
    let folder = Folder::new();
    let bench = folder.succeeds(&format!(
        "bench {SAXPY} -a 64 --device emulator --max-time 0.01 --json"
    ));
    let tune = folder.succeeds(&format!(
        "tune {SAXPY} -a 64 --device emulator --set UNUSED=1,2 -o out.json --json"
    ));
    for said in [&bench, &tune] {
        contains(&said.err, &["say nothing of a GPU's"]);
        let device = &said.json()["device"];
        // With no architecture, no GPU takes the winner for its own.
        assert!(
            device["is_emulated"] == true && device["arch"].is_null(),
            "{device}"
        );
    }
    assert!(bench.json()["peak"].is_null());
    Ok(())
}

fn a_program_that_uses_kiln_takes_it_for_its_driver() -> Outcome {
    let folder = Folder::new();
    folder.write(
        "hello.cu",
        "__global__ void hello(int* y) { printf(\"y is %d\\n\", *y); }",
    );
    let run = folder.arguments("run hello.cu --device cuda:1 --global 1 -a fill:1:7");
    let said = finish(folder.command("emulate --").arg(kiln_path()).args(run), 0);
    contains(&said.out, &["kiln emulator (cuda:1)"]);
    assert_eq!(said.err, "y is 7\n");
    Ok(())
}

/// A folder with `driver.c` built as `driver`. It is linked against the emulator's library.
fn with_program() -> Result<Folder, String> {
    let headers = env::var_os("KILN_TEST_HEADERS").ok_or("KILN_TEST_HEADERS is not set")?;
    let folder = Folder::new();
    folder.write("driver.c", include_str!("driver.c"));
    let build = r#"cc driver.c -o driver -L "${LD_LIBRARY_PATH%%:*}" -lcuda -ldl -pthread"#;
    finish(
        folder
            .command("emulate -- sh -c")
            .arg(build)
            .env("CPATH", headers),
        0,
    );
    Ok(folder)
}

macro_rules! program {
    () => {
        match with_program() {
            Ok(folder) => folder,
            Err(why) => return skip("headers", why),
        }
    };
}

fn the_driver_does_what_was_recorded(device: &Device) -> Outcome {
    if device.info().is_emulated() || device.backend() != Backend::Cuda {
        return skip("gpu", "it is the oracle");
    }
    let folder = program!();
    assert_eq!(
        finish(&mut folder.program(folder.path("driver")), 0).out,
        include_str!("driver.txt")
    );
    Ok(())
}

fn the_emulated_driver_does_what_a_gpus_did() -> Outcome {
    let folder = program!();
    for seed in ["0", "1", "2"] {
        let said = finish(
            folder
                .command("emulate -- ./driver")
                .env("KILN_EMULATOR_SEED", seed),
            0,
        );
        assert_eq!(said.out, include_str!("driver.txt"));
    }
    Ok(())
}

fn libraries_pools_clones_and_registered_memory_work() -> Outcome {
    let folder = program!();
    let expected = [
        "a library: 6 0\n",
        "registering twice: CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED\n",
        "registered: 8\n",
        "a pool: 1000\n",
        "freeing twice: CUDA_ERROR_INVALID_VALUE\n",
        "a clone with an event: 22 2\n",
        // Six blocks of 25 KiB fit in each of four multiprocessors.
        "occupancy: 24 192\n",
    ];
    contains(
        &folder.succeeds("emulate -- ./driver others").out,
        &expected,
    );
    contains(
        &failing(&folder, "emulate -- ./driver freed").err,
        &["`mix`", "freed"],
    );
    Ok(())
}

/// Runs one of the program's cases that must fail. Its output has the report.
fn failing(folder: &Folder, line: &str) -> Said {
    finish(&mut folder.command(line), 3)
}

fn a_missing_edge_or_wait_is_a_race() -> Outcome {
    let folder = program!();
    for seed in 0..4 {
        let said = finish(
            folder
                .command("emulate -- ./driver edge")
                .env("KILN_EMULATOR_SEED", seed.to_string()),
            3,
        );
        contains(&said.out, &["with the edge: 1 1", "race"]);
        contains(
            &said.err,
            &["`mix`", "in node 0 of a graph", "in node 1 of a graph"],
        );
    }
    contains(
        &failing(&folder, "emulate -- ./driver streams").err,
        &["race", "a copy", "on stream 1", "on stream 2"],
    );
    Ok(())
}

fn the_seed_decides_the_order_of_unordered_work() -> Outcome {
    let folder = program!();
    let order = |seed: u32| {
        finish(
            folder
                .command("emulate -- ./driver order")
                .env("KILN_EMULATOR_SEED", seed.to_string()),
            0,
        )
        .out
    };
    assert_eq!(BTreeSet::from_iter((0..4).map(order)).len(), 4);
    assert_eq!(order(2), order(2));
    Ok(())
}

fn what_it_lacks_is_refused_by_name() -> Outcome {
    let folder = program!();
    contains(
        &failing(&folder, "emulate -- ./driver cubin").err,
        &["runs PTX", "a cubin"],
    );
    contains(
        &failing(&folder, "emulate -- ./driver lacking").err,
        &["lacks cuMemAddressReserve"],
    );
    contains(
        &failing(&folder, "emulate -- ./driver damaged").err,
        &["line"],
    );
    contains(
        &failing(&folder, "emulate -- ./driver stale").out,
        &["not a live stream"],
    );
    contains(
        &failing(&folder, "emulate --timeout 0.2 -- ./driver endless").err,
        &["limit of 200ms", "`spin`"],
    );
    Ok(())
}

fn the_runtime_api_is_refused() -> Outcome {
    let (folder, Ok(runtime)) = (Folder::new(), kiln::sys::cudart::find()) else {
        return skip("cudart", "it was not found");
    };
    if !folder.has_python("ctypes") {
        return skip("python", "it calls the runtime");
    }
    let script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).cudaFree(None) != 0)";
    let said = finish(
        folder
            .command("emulate -- python3 -c")
            .arg(script)
            .arg(runtime),
        1,
    );
    contains(&said.err, &["cannot run the CUDA runtime API"]);
    Ok(())
}

fn the_program_keeps_its_status_and_leaves_nothing_behind() -> Outcome {
    let folder = program!();
    std::fs::create_dir(folder.path("tmp"))?;
    let script = "./driver order && ./driver order && exit 42";
    finish(
        folder
            .command("emulate -- sh -c")
            .arg(script)
            .env("TMPDIR", folder.path("tmp")),
        42,
    );
    assert_eq!(std::fs::read_dir(folder.path("tmp"))?.count(), 0);
    wait_until("the servers have ended", || folder.processes() == 0);
    folder.fails("emulate -- ./absent", 127, &["cannot run ./absent"]);
    Ok(())
}
