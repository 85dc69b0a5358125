//! No PTX makes the emulator panic. `KILN_FUZZ_CASES` sets the number of cases.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use kiln::prelude::{BuildOptions, Source};
use kiln_emulator::{Checks, Clock, Launch, Module, Report};
use kiln_testkit::Outcome;

use crate::forms;
use crate::support::{Random, compile, memory, pack};

kiln_testkit::tests! {
    host: mutated_instructions_never_panic;
    nvrtc: mutated_kernels_never_panic
}

const NUMBERS: [&str; 12] = [
    "0",
    "1",
    "3",
    "8",
    "31",
    "32",
    "64",
    "-1",
    "-4",
    "65536",
    "0x7fffffffffffffff",
    "0x8000000000000000",
];

fn cases(default: usize) -> usize {
    std::env::var("KILN_FUZZ_CASES").map_or(default, |cases| cases.parse().unwrap())
}

/// Words and numbers, and the text between them.
fn pieces(text: &str) -> Vec<&str> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$%".contains(byte);
    text.as_bytes()
        .chunk_by(|a, b| in_word(a) == in_word(b))
        .map(|piece| std::str::from_utf8(piece).unwrap())
        .collect()
}

/// Replaces a few words or numbers with others of the same sort, so that most results still parse.
fn mutate(text: &str, donor: &str, random: &mut Random) -> String {
    let (mut own, donor) = (pieces(text), pieces(donor));
    let sort = |pieces: &[&str], at: usize| {
        (
            pieces[at].starts_with(char::is_alphabetic),
            pieces[at].starts_with('%'),
            at > 0 && pieces[at - 1].ends_with('.'),
        )
    };
    for _ in 0..=random.below(3) {
        let Some(at) = (0..20)
            .map(|_| random.below(own.len()))
            .find(|&at| own[at].ends_with(char::is_alphanumeric))
        else {
            continue;
        };
        let alike = (0..50).map(|_| random.below(donor.len())).find(|&from| {
            donor[from].ends_with(char::is_alphanumeric) && sort(&donor, from) == sort(&own, at)
        });
        own[at] = if own[at].starts_with(char::is_numeric) {
            random.pick(&NUMBERS)
        } else {
            alike.map_or(own[at], |from| donor[from])
        };
    }
    own.concat()
}

/// Runs the last kernel for a moment, and says whether it got as far as running.
fn try_to_run(ptx: &str, random: &mut Random) -> Result<bool, Report> {
    let memory = memory(random.pick(&[Checks::All, Checks::All, Checks::Bounds]));
    let Some(kernel) = Module::load(ptx, &memory)?.kernels().last() else {
        return Ok(false);
    };
    kernel.decode()?;
    let buffers = [
        memory.allocate(1 << 17)?,
        memory.allocate(1 << 17)?,
        memory.allocate(1 << 17)?,
    ];
    for buffer in &buffers[random.below(8) / 7..] {
        let pattern: Vec<_> = (0..256)
            .flat_map(|_| (random.next() as i64 >> random.below(64)).to_le_bytes())
            .collect();
        memory.fill(*buffer, &pattern, 64, None)?;
    }
    let (packed, stop, work) = (
        pack(&kernel, &buffers),
        AtomicBool::new(false),
        Clock::default().next(0, ""),
    );
    let mut launch = Launch::new([2, 1, 1], [random.pick(&[32, 64, 64, 45]), 1, 1], &packed);
    (launch.stop, launch.work, launch.shared_bytes) = (Some(&stop), Some(&work), 512);
    std::thread::scope(|scope| {
        let ((_running, ended), stop) = (mpsc::channel::<()>(), &stop);
        scope.spawn(move || {
            stop.store(
                ended.recv_timeout(Duration::from_millis(20)).is_err(),
                Ordering::Relaxed,
            )
        });
        _ = kernel
            .launch(&launch, &mut Vec::new())
            .map_err(|report| report.to_string());
    });
    Ok(true)
}

fn survives(cases: usize, mut make: impl FnMut(&mut Random) -> String) {
    let mut ran = 0;
    for seed in 0..cases as u64 {
        let ptx = make(&mut Random(seed));
        let result = std::panic::catch_unwind(|| try_to_run(&ptx, &mut Random(!seed)));
        ran += usize::from(
            result
                .unwrap_or_else(|_| panic!("case {seed} panicked:\n{ptx}"))
                .unwrap_or(false),
        );
    }
    assert!(ran > cases / 10, "only {ran} of {cases} cases ran");
}

fn mutated_instructions_never_panic() -> Outcome {
    let lines = forms::lines();
    let long: Vec<_> = lines.iter().filter(|line| line.contains(';')).collect();
    survives(cases(3000), |random| {
        let at = random.below(lines.len());
        let (line, mut ptx) = (
            if random.below(2) == 0 {
                &lines[at]
            } else {
                random.pick(&long)
            },
            forms::HEADER.to_owned(),
        );
        let body = forms::kernel(line, "k", &mut ptx).unwrap();
        let donor = lines[random.below(lines.len())]
            .split(" : ")
            .next()
            .unwrap();
        ptx.replace(&body, &mutate(&body, &format!("{body} {donor}"), random))
    });
    Ok(())
}

fn mutated_kernels_never_panic() -> Outcome {
    let whole = kiln_ptx::Module::parse(&compile(
        &Source::cuda("correct.cu", include_str!("correct.cu")),
        BuildOptions::new(),
    )?)?;
    let alone = |kernel: &kiln_ptx::Function| {
        let mut module = whole.clone();
        module.items.retain(|item| {
            matches!(item, kiln_ptx::Item::Function(own) if !own.is_kernel)
                || matches!(item, kiln_ptx::Item::Variable(_))
        });
        (
            module.to_string(),
            kernel
                .to_string()
                .lines()
                .filter(|line| !line.contains(".loc "))
                .collect::<Vec<_>>()
                .join("\n"),
        )
    };
    let kernels: Vec<_> = whole
        .functions()
        .filter(|function| function.is_kernel)
        .map(alone)
        .collect();
    survives(cases(600), |random| {
        let (rest, kernel) = &kernels[random.below(kernels.len())];
        if random.below(5) == 0 {
            mutate(rest, rest, random) + kernel
        } else {
            rest.clone() + &mutate(kernel, kernel, random)
        }
    });
    Ok(())
}
