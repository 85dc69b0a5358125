//! Whole kernels that are correct: they give a GPU's results, and no report.

use kiln::prelude::*;
use kiln_emulator::Checks;
use kiln_testkit::Outcome;

use crate::oracle::{Agreement, Case, Suite};
use crate::support::{Arg, Job, Random, Result, compile, memory, words};

kiln_testkit::tests! {
    nvrtc: correct_kernels_give_the_recorded_results, printf_formats_as_c_does;
    cuda: correct_kernels_give_the_gpus_results
}

fn correct_kernels_give_the_recorded_results() -> Outcome {
    let (suite, record) = (suite()?, include_str!("recorded/programs.txt"));
    suite
        .agrees_with_record(record, Checks::All)
        .and(suite.agrees_with_record(record, Checks::Bounds))
}

fn correct_kernels_give_the_gpus_results(device: &Device) -> Outcome {
    suite()?.agrees_with(device)
}

fn suite() -> Result<Suite> {
    let correct = Source::cuda("correct.cu", include_str!("correct.cu"));
    let builds = [
        ("", compile(&correct, BuildOptions::new())?),
        (
            " unoptimised",
            compile(&correct, BuildOptions::new().debug(true))?,
        ),
        (
            "",
            compile(
                &Source::cuda("libraries.cu", include_str!("libraries.cu")),
                BuildOptions::new(),
            )?,
        ),
    ];
    let mut random = Random(2);
    let input = words((0..8192).map(|_| random.next() as u32));
    let mut modules = Vec::new();
    for (suffix, ptx) in builds {
        // What runs is the printer's text, so the GPU's test shows that its assembler takes that too.
        let module = kiln_ptx::Module::parse(&ptx)?;
        let case = |kernel: &kiln_ptx::Function| {
            let job = Job::new(
                &kernel.name,
                8,
                128,
                [Arg::Output(4 * 8192), Arg::Input(input.clone())],
            );
            let job = Job {
                shared_bytes: 512,
                cooperative: kernel.name == "cooperative_grid",
                ..job
            };
            Case {
                name: format!("{}{suffix}", kernel.name),
                job,
                agreement: Agreement::Exact,
            }
        };
        let kernels = module
            .functions()
            .filter(|function| function.is_kernel && function.parameters.len() == 2);
        modules.push((module.to_string(), kernels.map(case).collect()));
    }
    Ok(Suite {
        name: "programs",
        source: None,
        modules,
    })
}

fn printf_formats_as_c_does() -> Outcome {
    let text = r#"extern "C" __global__ void print(int n) {
        if (threadIdx.x == 1) printf("%d|%5u|%-5x|%#o|%+lld|%05d|%.3d|%hhd|%c|%%|%*d\n", -n, n, 255, 8, 1ll << 40, -n, n, 200, 'k', 3, n);
        if (threadIdx.x == 1) printf("%f|%8.2f|%e|%G|%g|%g|%.0f|%#.0f|%a|%f|%5s|%.2s|%p\n", 1.5f, -2.125, 12345.678, 1e-5, 0.0001,
            1234567.0, 2.5, 3.0, 0.75, __int_as_float(0x7f800000), "ab", "xyz", (void*)16);
    }"#;
    let memory = memory(Checks::All);
    let module = kiln_emulator::Module::load(
        &compile(&Source::cuda("print.cu", text), BuildOptions::new())?,
        &memory,
    )?;
    let printed = Job::new("print", 1, 2, [Arg::Value(7)])
        .emulate(&module, &memory)?
        .1;
    let expected = "-7|    7|ff   |010|+1099511627776|-0007|007|-56|k|%|  7\n\
        1.500000|   -2.12|1.234568e+04|1E-05|0.0001|1.23457e+06|2|3.|0x1.8p-1|inf|   ab|xy|0x10\n";
    assert_eq!(printed, expected);
    Ok(())
}
