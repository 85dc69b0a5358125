//! Kernels that others wrote: those of candle-kernels, and the jobs for them in `launches/`.

use std::path::{Path, PathBuf};

use kiln::prelude::*;
use kiln_emulator::Checks;
use kiln_testkit::{Outcome, skip};

use crate::oracle::{Agreement, Case, Suite};
use crate::support::{Arg, Job, Random, Result, compile, load_on, memory, words};
use crate::values::Float;

kiln_testkit::tests! {
    nvrtc: every_kernel_decodes, small_jobs_give_the_recorded_results, small_jobs_are_checked_exactly;
    cuda: small_jobs_give_the_gpus_results, whole_jobs_give_the_gpus_results, whole_jobs_are_checked_exactly
}

/// The jobs of `launches/` with smaller tensors: file, kernel, blocks, threads and arguments.
const SMALL_JOBS: &str = "\
    reduce fast_argmax_f32 4 1024 12000 3000 2 sizes:4,3000,3000,1 rand:12000 zeros:4
    conv avg_pool2d_f32 2 1024 6272 2 2 2 2 sizes:2,4,28,28,3136,784,28,1 rand:6272 zeros:1568
    binary badd_f32 6 1024 6144 3 sizes:2,4,768,3072,768,1,0,0,1 rand:6144 rand:768 zeros:6144
    conv conv2d_f32 2 1024 1568 14 14 1 1 1 sizes:2,4,14,14,784,196,14,1,4,4,3,3,36,9,3,1 rand:1568 rand:144 zeros:1568
    reduce fast_sum_f32 8 1024 8192 1024 2 sizes:8,1024,1024,1 rand:8192 zeros:8
    conv im2col_f32 14 1024 14112 14 14 3 3 1 1 1 sizes:2,4,14,14,784,196,14,1 rand:1568 zeros:14112
    conv im2col1d_f32 3 1024 3000 300 3 1 1 1 sizes:1,10,300,3000,300,1 rand:3000 zeros:9000
    indexing is_u32_f32 8 1024 8192 2 sizes:320,256,256,1 indices:32,320 rand:81920 zeros:8192 1 320 32 256
    reduce layernorm_f32 4 1024 rand:4096 zeros:4096 rand:1024 rand:1024 1024 1024 1e-05
    conv max_pool2d_f32 2 1024 6272 2 2 2 2 sizes:2,4,28,28,3136,784,28,1 rand:6272 zeros:1568
    reduce rmsnorm_f32 4 1024 rand:8192 zeros:8192 rand:2048 2048 1024 1e-05
    reduce rope_i_f32 4 1024 rand:8192 rand:1024 rand:1024 zeros:8192 4 2048 0
    reduce rope_f32 4 1024 rand:8192 rand:1024 rand:1024 zeros:8192 4 2048 128 0
    unary usilu_f32 8 1024 8192 2 null rand:8192 zeros:8192
    reduce softmax_f32 24 1,32 rand:12288 zeros:12288 512
    unary ucopy_f32 6 1024 6144 4 sizes:2,12,4,64,3072,64,768,1 rand:6144 zeros:6144
    conv upsample_nearest2d_f32 5 1024 16 16 0.5 0.5 sizes:2,10,8,8,640,64,8,1 rand:1280 zeros:5120";

fn with_candle(test: impl FnOnce(&Path) -> Outcome) -> Outcome {
    match std::env::var_os("KILN_TEST_CANDLE") {
        Some(folder) => test(&PathBuf::from(folder)),
        None => skip("candle", "KILN_TEST_CANDLE is not set"),
    }
}

fn every_kernel_decodes() -> Outcome {
    with_candle(|folder| {
        let mut kernels = 0;
        for path in folder
            .read_dir()?
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|own| own == "cu"))
        {
            // The optimiser takes minutes on the quantised kernels.
            let is_slow = ["quantized.cu", "mmvq_gguf.cu"]
                .iter()
                .any(|name| path.ends_with(name))
                && std::env::var_os("KILN_TEST_SLOW").is_none();
            let options = if is_slow {
                BuildOptions::new().flag(Backend::Cuda, "--Ofast-compile=max")
            } else {
                BuildOptions::new()
            };
            for kernel in kiln_emulator::Module::load(
                &compile(&Source::file(&path)?, options)?,
                &memory(Checks::All),
            )?
            .kernels()
            {
                kernel
                    .decode()
                    .map_err(|report| format!("{}: {report}", path.display()))?;
                kernels += 1;
            }
        }
        eprint!("{kernels} kernels ... ");
        assert!(kernels > 900);
        Ok(())
    })
}

fn small_jobs_give_the_recorded_results() -> Outcome {
    with_candle(|folder| {
        suite(folder, SMALL_JOBS)?
            .agrees_with_record(include_str!("recorded/candle.txt"), Checks::All)
    })
}

fn small_jobs_give_the_gpus_results(device: &Device) -> Outcome {
    with_candle(|folder| suite(folder, SMALL_JOBS)?.agrees_with(device))
}

fn whole_jobs_give_the_gpus_results(device: &Device) -> Outcome {
    if std::env::var_os("KILN_TEST_SLOW").is_none() {
        return skip("time", "KILN_TEST_SLOW is not set");
    }
    let jobs = whole_jobs()?;
    with_candle(|folder| {
        Suite {
            name: "whole_candle",
            ..suite(folder, &jobs)?
        }
        .agrees_with(device)
    })
}

/// By kernel and argument: a table of which only the rows that the indices name are read.
const NOT_USED_IN_FULL: [(&str, usize); 1] = [("is_u32_f32", 4)];

fn small_jobs_are_checked_exactly() -> Outcome {
    with_candle(|folder| {
        are_checked_exactly(&Device::open("emulator")?, &suite(folder, SMALL_JOBS)?)
    })
}

fn whole_jobs_are_checked_exactly(device: &Device) -> Outcome {
    if device.info().is_emulated() {
        return skip("gpu", "the whole jobs take too long to emulate");
    }
    with_candle(|folder| are_checked_exactly(device, &suite(folder, &whole_jobs()?)?))
}

/// With bounds checks, each job gives the same results, and fails once a buffer loses its last word.
fn are_checked_exactly(device: &Device, suite: &Suite) -> Outcome {
    let mut unreported = Vec::new();
    for (ptx, cases) in &suite.modules {
        let module = load_on(device, ptx)?;
        for case in cases {
            let (job, safe) = (&case.job, module.safe_kernel(&case.name)?);
            let [checked, plain] = [job.run_with(device, &safe)?, job.run_on(device, &module)?];
            assert_eq!(
                case.difference(&case.elements(&checked), &case.elements(&plain)),
                None
            );
            for index in 0..job.args.len() {
                let mut cut = job.clone();
                match &mut cut.args[index] {
                    Arg::Input(bytes) => bytes.truncate(bytes.len() - 4),
                    Arg::Output(len) => *len -= 4,
                    _ => continue,
                }
                let Err(error) = cut.run_with(device, &safe) else {
                    unreported.push((&*case.name, index));
                    continue;
                };
                let kind = error.downcast_ref().map(kiln::Error::kind);
                assert_eq!(kind, Some(kiln::ErrorKind::Check), "{error}");
                assert!(
                    error.to_string().contains(&format!("argument {index}")),
                    "{error}"
                );
            }
        }
    }
    // The emulator would have stopped a launch that went outside unreported.
    unreported.retain(|buffer| !NOT_USED_IN_FULL.contains(buffer));
    assert_eq!(unreported, []);
    Ok(())
}

/// The jobs of `launches/`, in the form of `SMALL_JOBS`.
fn whole_jobs() -> Result<String> {
    let mut jobs = String::new();
    for entry in Path::new("tests/machine/launches").read_dir()? {
        let text = std::fs::read_to_string(entry?.path())?
            .replace("each:4096:i * 7919 % 32000", "indices:4096,32000");
        for value in text.split('"').skip(1).step_by(2) {
            let list = value
                .split_once('[')
                .map(|(_, list)| format!("sizes:{}", list.trim_end_matches("][i]")));
            jobs += &(list
                .unwrap_or(value.into())
                .replace([' '], "")
                .replace(".cu", "")
                + " ");
        }
        jobs += "\n";
    }
    Ok(jobs)
}

fn argument(text: &str, size: u64, random: &mut Random) -> Result<Arg> {
    let (kind, numbers) = text.split_once(':').unwrap_or((text, "0"));
    let numbers = numbers
        .split(',')
        .map(str::parse)
        .collect::<std::result::Result<Vec<usize>, _>>()?;
    Ok(match kind {
        "null" => Arg::Value(0),
        "zeros" => Arg::Output(4 * numbers[0]),
        "rand" => {
            Arg::Input(words((0..numbers[0]).map(|_| {
                ((random.next() >> 40) as f32 / (1 << 23) as f32 - 1.0).to_bits()
            })))
        }
        "sizes" => Arg::Input(
            numbers
                .iter()
                .flat_map(|&size| (size as u64).to_le_bytes())
                .collect(),
        ),
        "indices" => Arg::Input(words(
            (0..numbers[0]).map(|index| (index * 7919 % numbers[1]) as u32),
        )),
        _ if !text.contains(['.', 'e']) => Arg::Value(text.parse()?),
        _ if size == 4 => Arg::Value(text.parse::<f32>()?.to_bits().into()),
        _ => Arg::Value(text.parse::<f64>()?.to_bits()),
    })
}

fn suite(folder: &Path, jobs: &str) -> Result<Suite> {
    let mut modules = Vec::new();
    for file in ["binary", "conv", "indexing", "reduce", "unary"] {
        let ptx = compile(
            &Source::file(folder.join(file).with_extension("cu"))?,
            BuildOptions::new(),
        )?;
        let (outline, mut cases) = (kiln_ptx::Module::outline(&ptx)?, Vec::new());
        for job in jobs
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>())
            .filter(|job| job[0] == file)
        {
            let (name, mut random) = (job[1], Random(3));
            let parameters = &outline
                .functions()
                .find(|function| function.name == name)
                .ok_or(name)?
                .parameters;
            let args = job[4..]
                .iter()
                .zip(parameters)
                .map(|(text, parameter)| argument(text, parameter.size(), &mut random));
            let (x, y) = job[3].split_once(',').unwrap_or((job[3], "1"));
            let job = Job {
                block: [x.parse()?, y.parse()?, 1],
                ..Job::new(name, job[2].parse()?, 1, args.collect::<Result<Vec<_>>>()?)
            };

            // These use approximate instructions, or have a product and a sum that the GPU's assembler fuses.
            let agreement = match ["norm", "silu", "softmax", "rope"]
                .iter()
                .any(|part| name.contains(part))
            {
                true => Agreement::Within {
                    format: Float::F32,
                    relative: 1e-6,
                    absolute: if name.contains("softmax") { 0.0 } else { 3e-7 },
                },
                false => Agreement::Exact,
            };
            cases.push(Case {
                name: name.into(),
                job,
                agreement,
            });
        }
        modules.push((ptx, cases));
    }
    assert_eq!(
        modules.iter().map(|(_, cases)| cases.len()).sum::<usize>(),
        17
    );
    Ok(Suite {
        name: "candle",
        source: None,
        modules,
    })
}
