//! Each kind of bug is reported, with its line and thread.

use std::sync::atomic::{AtomicBool, Ordering};

use kiln::prelude::{BuildOptions, Source};
use kiln_emulator::{Checks, Clock, Launch, Module, ReportKind, Work};
use kiln_testkit::Outcome;

use crate::forms::HEADER;
use crate::support::{Arg, Job, compile, memory, pack};

kiln_testkit::tests! {
    nvrtc: each_bug_is_reported_at_its_line, work_with_no_order_races_and_ordered_work_does_not;
    host: an_endless_kernel_stops_when_told, freed_memory_is_named_as_such, what_is_lacking_or_damaged_is_refused_by_name_and_line,
        linked_files_find_each_others_names
}

fn each_bug_is_reported_at_its_line() -> Outcome {
    let text = include_str!("bugs.cu");
    let ptx = compile(&Source::cuda("bugs.cu", text), BuildOptions::new())?;
    let marks = (1..)
        .zip(text.lines())
        .filter_map(|(line, text)| Some((line, text.split_once(" // ")?.1.split_once(": ")?)));
    let kernels = text
        .lines()
        .filter_map(|line| line.strip_prefix("KERNEL(")?.split(')').next());
    assert_eq!(marks.clone().count(), kernels.clone().count());
    let mut failures = Vec::new();
    for checks in [Checks::All, Checks::Bounds] {
        let memory = memory(checks);
        let module = Module::load(&ptx, &memory)?;
        for (kernel, (line, (kind, words))) in kernels.clone().zip(marks.clone()) {
            let job = Job::new(
                kernel,
                2,
                64,
                [Arg::Output(512), Arg::Fresh(512), Arg::Value(1)],
            );
            let is_off = checks == Checks::Bounds && ["Race", "Uninitialized"].contains(&kind);
            match job.emulate(&module, &memory) {
                Ok(_) if is_off => {}
                Ok(_) => failures.push(format!("{kernel} was not reported")),
                Err(report) => {
                    let (said, place) = (
                        report
                            .to_string()
                            .replace(&*std::env::current_dir()?.join("").to_string_lossy(), ""),
                        format!("bugs.cu:{line},"),
                    );
                    let has_words = words
                        .split(" ... ")
                        .chain([&*place])
                        .all(|words| said.contains(words));
                    if is_off || !has_words || format!("{:?}", report.kind()) != kind {
                        failures.push(format!("{kernel}: expected {kind} at {place} with `{words}`, but got {:?}: {said}", report.kind()));
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn work_with_no_order_races_and_ordered_work_does_not() -> Outcome {
    let text = "extern \"C\" __global__ void fill(int* to) { to[2 * threadIdx.x] = 1; }\n\
        extern \"C\" __global__ void count(int* to) { atomicAdd(to, 1); }\n";
    let memory = memory(Checks::All);
    let module = Module::load(
        &compile(&Source::cuda("two.cu", text), BuildOptions::new())?,
        &memory,
    )?;
    let run = |name: &str, address: u64, work: Work| {
        let kernel = module.kernel(name).unwrap();
        let packed = pack(&kernel, &[address]);
        let mut launch = Launch::new([1; 3], [8, 1, 1], &packed);
        launch.work = Some(&work);
        kernel.launch(&launch, &mut Vec::new()).map(|_| ())
    };
    let (buffer, mut first, mut second) =
        (memory.allocate(256)?, Clock::default(), Clock::default());

    // Interleaved elements do not overlap, and atomics do not race with each other.
    run("fill", buffer, first.next(1, "on stream 1"))?;
    run("fill", buffer + 4, second.next(2, "on stream 2"))?;
    memory.fill(buffer + 128, &[0], 4, None)?;
    run("count", buffer + 128, first.next(1, "on stream 1"))?;
    run("count", buffer + 128, second.next(2, "on stream 2"))?;

    let copy = memory
        .read(
            buffer + 8,
            &mut [0; 4],
            Some(&second.next(2, "on stream 2")),
        )
        .unwrap_err()
        .to_string();
    assert!(
        copy.contains("race: a copy read byte 8")
            && copy.contains("`fill` wrote it on stream 1")
            && copy.contains("two.cu:1"),
        "{copy}"
    );
    let launch = run("fill", buffer + 16, second.next(2, "on stream 2")).unwrap_err();
    assert_eq!(
        (launch.kind(), launch.thread().map(|thread| thread.thread)),
        (ReportKind::Race, Some([0; 3])),
        "{launch}"
    );

    second.join(&first);
    run("fill", buffer + 16, second.next(2, "on stream 2"))?;
    Ok(())
}

fn kernel_of(body: &str) -> String {
    format!(
        "{HEADER}.visible .entry k(.param .u64 p) {{ .reg .b32 a; .reg .b64 q; ld.param.u64 q, [p];\n{body}\n}}"
    )
}

fn an_endless_kernel_stops_when_told() -> Outcome {
    let module = Module::load(
        &kernel_of("AGAIN: add.u32 a, a, 1; bra AGAIN;"),
        &memory(Checks::All),
    )?;
    let stop = AtomicBool::new(false);
    let mut launch = Launch::new([1 << 30, 65535, 65535], [1024, 1, 1], &[0; 8]);
    launch.stop = Some(&stop);
    let result = std::thread::scope(|scope| {
        let running = scope.spawn(|| module.kernel("k").unwrap().launch(&launch, &mut Vec::new()));
        std::thread::sleep(std::time::Duration::from_millis(50));
        stop.store(true, Ordering::Relaxed);
        running.join().unwrap()
    });
    assert_eq!(result.unwrap_err().kind(), ReportKind::Stopped);
    Ok(())
}

fn freed_memory_is_named_as_such() -> Outcome {
    let memory = memory(Checks::Bounds);
    let (module, address) = (
        Module::load(&kernel_of("ld.global.u32 a, [q];"), &memory)?,
        memory.allocate(4)?,
    );
    memory.free(address)?;
    memory.allocate(4)?;
    let run = |address| {
        Job::new("k", 1, 1, [Arg::Value(address)])
            .emulate(&module, &memory)
            .unwrap_err()
            .kind()
    };
    assert_eq!(run(address), ReportKind::UseAfterFree);
    assert_eq!(
        memory.write(address, &[0], None).unwrap_err().kind(),
        ReportKind::UseAfterFree
    );
    assert_eq!(
        run(std::ptr::from_ref(&address).addr() as u64),
        ReportKind::OutOfBounds,
        "the host's memory is out of reach"
    );
    Ok(())
}

fn what_is_lacking_or_damaged_is_refused_by_name_and_line() -> Outcome {
    use ReportKind::{InvalidPtx, OutOfMemory, Unsupported};
    for (body, kind, words) in [
        (
            "wgmma.fence.sync.aligned;",
            Unsupported,
            "lacks the instruction `wgmma.fence.sync.aligned`",
        ),
        (
            "add.sideways.u32 a, a, a;",
            Unsupported,
            "lacks the instruction `add.sideways.u32`",
        ),
        (
            "mov.u32 a, %clusterid.x;",
            Unsupported,
            "lacks the register `%clusterid.x`",
        ),
        ("add.u32 a, b, 1;", InvalidPtx, "`b` is not defined"),
        (
            "add.u32 a, 1;",
            InvalidPtx,
            "expected 3 operands, but found 2",
        ),
        ("add.u32 a a;", InvalidPtx, "expected `,` or `;`"),
        ("bra NOWHERE;", InvalidPtx, "no label `NOWHERE`"),
        (
            ".local .b8 big[99999999999];",
            InvalidPtx,
            "over 524288 bytes of local memory",
        ),
        (
            ".shared .b64 big[4611686018427387904];",
            InvalidPtx,
            "over 166912 bytes of shared memory",
        ),
        (
            ".global .b8 big[99999999999];",
            OutOfMemory,
            "cannot allocate 99999999999 bytes",
        ),
    ] {
        let loaded = Module::load(&kernel_of(body), &memory(Checks::All));
        let report = loaded
            .and_then(|module| module.kernel("k").unwrap().decode())
            .unwrap_err();
        assert!(
            report.kind() == kind
                && report.to_string().contains(words)
                && report.to_string().contains("PTX line 5"),
            "{report}"
        );
    }
    Ok(())
}

fn linked_files_find_each_others_names() -> Outcome {
    let own = |value| format!("{HEADER}.global .u32 own = {value};\n");
    let user = own(1) + ".extern .global .u32 other; .visible .entry k(.param .u64 p) { .reg .b32 a, b; .reg .b64 q;
        ld.param.u64 q, [p]; ld.global.u32 a, [own]; ld.global.u32 b, [other]; st.global.v2.u32 [q], {a, b}; }";
    let memory = memory(Checks::All);
    assert!(
        Module::load(&user, &memory)
            .unwrap_err()
            .to_string()
            .contains("undefined reference to `other`")
    );
    let module = Module::link(
        &[&user, &(own(2) + ".visible .global .u32 other = 3;")],
        &memory,
    )?;
    assert_eq!(
        Job::new("k", 1, 1, [Arg::Output(8)])
            .emulate(&module, &memory)?
            .0,
        [1, 0, 0, 0, 3, 0, 0, 0]
    );
    drop(module);
    assert_eq!(memory.used(), 0);
    Ok(())
}
