//! Optimising whole graphs.

use std::sync::mpsc;

use kiln::graph::KernelVerdict;
use kiln::launch::varying;
use kiln::prelude::*;
use kiln_testkit::{Outcome, isolated, skip};

use crate::random::Random;
use crate::specialize::GATHER;
use crate::support::{build_both, iota, mix, mix_dims, mixer, needs_threads};

kiln_testkit::tests! {
    every_device:
        optimising_changes_no_memory_and_no_result,
        a_graph_that_cannot_be_undone_is_not_run;
    cuda:
        a_verdict_is_remembered,
        varying_values_keep_their_code_and_their_instance,
        a_kernel_that_is_launched_in_many_ways_is_built_once,
        an_address_that_is_taken_later_ends_what_was_assumed,
        an_array_whose_address_is_taken_is_not_compiled_in,
        a_guess_that_turns_wrong_changes_no_result,
        forced_random_programs_equal_their_plain_runs,
}

/// Runs `test` in a process that specialises with no timing.
fn forced(test: impl FnOnce() -> Outcome) -> Outcome {
    isolated(|| {
        // SAFETY: the process is this test's own, and its other threads do not read the environment.
        unsafe { std::env::set_var("KILN_OPTIMIZE", "always") };
        test()
    })
}

fn optimising_changes_no_memory_and_no_result(device: &Device) -> Outcome {
    let (stream, mixer) = (device.stream()?, mixer(device)?);
    let count_down = build_both(
        device,
        "KERNEL count_down(GLOBAL unsigned* left) { --*left; }",
    )?
    .kernel("count_down")?;
    let (x, mut y, mut left) = (
        stream.filled(64, 1u32)?,
        stream.upload(&iota(256))?,
        stream.filled(1, 2u32)?,
    );
    let rec = stream.recorder();
    let result = rec.adopt(device.pinned::<u32>(64)?)?;
    rec.repeat_while(&mut left, |rec, left| {
        let mut temporary = rec.zeros(64)?;
        mix(rec, &mixer, 1, &x, &mut temporary)?;
        mix(rec, &mixer, 0, &temporary, y.view_mut(128..192)?)?;
        // SAFETY: one thread touches one element.
        unsafe { rec.launch(&count_down, Dims::global(1), (left,)) }
    })?;
    rec.read(y.view(128..192)?, result)?;
    let mut graph = rec.finish()?;

    let report = stream.optimize(&mut graph)?;
    assert_eq!(
        Vec::from_iter(report.kernels().iter().map(KernelVerdict::name)),
        ["mix_in", "mix_in", "count_down"]
    );
    let is_timed = device.backend() == Backend::Cuda && !device.info().is_emulated();
    assert_eq!(
        report.speedup().is_some_and(|speedup| speedup >= 1.0),
        is_timed,
        "{report}"
    );
    assert!(
        device.backend() == Backend::Cuda || report.to_string().contains("only CUDA"),
        "{report}"
    );
    assert!(
        stream.download(&y)? == iota(256)
            && stream.download(&left)? == [2]
            && graph.host(result)? == [0; 64]
    );
    stream.replay(&mut graph)?;
    assert_eq!(graph.host(result)?[0], (128 * 31 + 2) * 31 + 2);
    Ok(())
}

fn a_graph_that_cannot_be_undone_is_not_run(device: &Device) -> Outcome {
    needs_threads!(device);
    let (stream, mixer, (ran, runs)) = (device.stream()?, mixer(device)?, mpsc::channel());
    let (x, mut y) = (stream.filled(64, 1u32)?, stream.zeros::<u32>(64)?);
    let mut graph = stream.record(|rec| {
        mix(rec, &mixer, 4, &x, &mut y).and(rec.callback(move || _ = ran.send(())))
    })?;
    let report = stream.optimize(&mut graph)?;
    if device.backend() == Backend::Cuda {
        let why = if device.info().is_emulated() {
            "emulated"
        } else {
            "callback"
        };
        assert!(
            report.why_untimed().unwrap().contains(why) && report.kernels()[0].is_specialized(),
            "{report}"
        );
    }
    stream.replay(&mut graph)?;
    assert_eq!(
        (stream.download(&y)?, runs.try_iter().count()),
        (vec![5; 64], 1)
    );
    Ok(())
}

fn a_guess_that_turns_wrong_changes_no_result(device: &Device) -> Outcome {
    // The last element is 1 where the sizes are compiled in, since they then lie elsewhere.
    let text = "KERNEL split(const T* sizes, const T* alike, unsigned* y, int last) {
        __shared__ unsigned parts[64];
        parts[threadIdx.x] = threadIdx.x / sizes[0] + threadIdx.x % sizes[last] * 100;
        __syncthreads();
        y[threadIdx.x] = threadIdx.x < 63 ? parts[63 - threadIdx.x] : alike - sizes != 32;
    }";
    macro_rules! with_sizes {
        ($rust:ty, $c:literal, $len:literal) => {
            let module = build_both(device, &format!("typedef {} T; {text}", $c))?;
            let (stream, split) = (device.stream()?, module.kernel("split")?);
            let (mut sizes, mut y) = (stream.filled::<$rust>(64, 5)?, stream.zeros::<u32>(64)?);
            let (dims, last) = (Dims::grid(1).block(64), $len - 1);
            macro_rules! args {
                ($end:expr) => {
                    (sizes.view(..$end)?, sizes.view(32..)?, &mut y, last)
                };
            }
            let mut graph = stream.record(|rec| {
                // SAFETY: there are more than `last` sizes, and `y` has an element for each thread.
                unsafe { rec.launch(&split, dims, args!($len)) }
            })?;
            let report = stream.optimize(&mut graph)?.to_string();
            assert!(report.contains("guesses `sizes`"), "{report}");
            let mut run = |y: &Buffer<u32>| {
                stream.replay(&mut graph)?;
                stream.download(y).map(|y| [y[0], y[63]])
            };
            assert_eq!(run(&y)?, [312, 1]);
            for (index, size, expected) in [
                ($len - 1, 4, [312, 0]),
                (0, 7, [309, 0]),
                ($len - 1, 5, [309, 0]),
                (0, 5, [312, 1]),
            ] {
                stream.fill(sizes.view_mut(index..=index)?, size)?;
                assert_eq!(run(&y)?, expected);
            }
            // SAFETY: as above.
            unsafe { graph.update(0, dims, args!($len + 1))? };
            stream.replay(&mut graph)?;
            assert_eq!(stream.download(&y)?[63], 0);
        };
    }
    forced(|| {
        with_sizes!(u64, "unsigned long long", 31);
        with_sizes!(i32, "int", 3);
        with_sizes!(u32, "unsigned", 6);
        Ok(())
    })
}

fn a_verdict_is_remembered(device: &Device) -> Outcome {
    if device.info().is_emulated() {
        return skip("gpu", "the emulator is never timed");
    }
    let (stream, folder) = (device.stream()?, tempfile::tempdir()?);
    let options = BuildOptions::new().cache(Some(kiln::cache::Cache::at(folder.path())));
    let source = Source::cuda(
        "add.cu",
        "__global__ void add(int* x, int n) { x[threadIdx.x] += n; }",
    );
    let (add, mut x) = (
        device.build(&source, &options)?.kernel("add")?,
        stream.zeros::<i32>(32)?,
    );
    let mut optimize = || {
        let mut graph = stream.record(|rec| {
            // SAFETY: there is an element for each thread.
            (0..50).try_for_each(|_| unsafe { rec.launch(&add, Dims::global(32), (&mut x, 2)) })
        })?;
        let report = stream.optimize(&mut graph)?;
        stream.replay(&mut graph).map(|()| report)
    };
    let (first, second) = (optimize()?, optimize()?);
    assert_eq!([first.was_cached(), second.was_cached()], [false, true]);
    assert_eq!(
        first.to_string(),
        second.to_string().replace(", as measured earlier", "")
    );
    assert_eq!(stream.download(&x)?, [200; 32]);
    Ok(())
}

fn varying_values_keep_their_code_and_their_instance(device: &Device) -> Outcome {
    forced(|| {
        let (stream, mixer, dims) = (device.stream()?, mixer(device)?, mix_dims(64));
        let (x, mut y) = (stream.zeros::<u32>(64)?, stream.zeros::<u32>(64)?);
        // SAFETY: there is an element for each thread.
        let mut record = |rec: &Recorder, salt: u32| unsafe {
            rec.fill(&mut y, 0)?;
            (0..2).try_for_each(|_| rec.launch(&mixer, dims, (varying(salt), &x, &mut y)))
        };
        let mut graph = stream.record(|rec| record(rec, 1))?;
        assert!(stream.optimize(&mut graph)?.kernels()[0].is_specialized());
        let builds = graph.instantiations();
        stream.record_into(&mut graph, |rec| record(rec, 2))?;
        // SAFETY: as above.
        unsafe { graph.update(1, dims, (5u32, &x, &mut y))? };
        stream.replay(&mut graph)?;
        assert_eq!(
            (stream.download(&y)?, graph.instantiations()),
            (vec![67; 64], builds)
        );
        Ok(())
    })
}

fn a_kernel_that_is_launched_in_many_ways_is_built_once(device: &Device) -> Outcome {
    forced(|| {
        let (stream, mixer) = (device.stream()?, mixer(device)?);
        let (x, mut y) = (stream.zeros::<u32>(64)?, stream.zeros::<u32>(64 * 20)?);
        let part = |salt: u32| 64 * salt as usize..64 * (salt as usize + 1);
        let mut graph = stream.record(|rec| {
            (0..20).try_for_each(|salt| mix(rec, &mixer, salt, &x, y.view_mut(part(salt))?))
        })?;
        let report = stream.optimize(&mut graph)?;
        assert!(
            matches!(report.kernels(), [only] if only.launches() == 20 && only.is_specialized()),
            "{report}"
        );
        stream.replay(&mut graph)?;
        assert!(stream.download(&y)? == Vec::from_iter((0..64 * 20).map(|i| i / 64)));
        Ok(())
    })
}

fn an_address_that_is_taken_later_ends_what_was_assumed(device: &Device) -> Outcome {
    forced(|| {
        let text = "KERNEL twice(const int* x, int* const* table, int* out) {
            int before = *x;
            if (table[0]) *table[0] = 7;
            *out = before * 10 + *x;
        }";
        let (stream, twice) = (device.stream()?, build_both(device, text)?.kernel("twice")?);
        let (x, mut table, mut out) = (
            stream.filled(1, 1)?,
            stream.zeros::<u64>(1)?,
            stream.zeros::<i32>(1)?,
        );
        for is_serial in [false, true] {
            let (rec, x) = (stream.recorder(), stream.upload(&stream.download(&x)?)?);
            rec.set_serial(is_serial);
            stream.fill(&mut table, 0)?;
            // SAFETY: one thread touches one element of each, and nothing else uses `x`.
            unsafe { rec.launch(&twice, Dims::global(1), (&x, &table, &mut out))? };
            let mut graph = rec.finish()?;
            assert!(stream.optimize(&mut graph)?.kernels()[0].is_specialized());
            stream.write(&mut table, &[x.view(..)?.address()?])?;
            stream.replay(&mut graph)?;
            assert_eq!(stream.download(&out)?, [17]);
        }
        Ok(())
    })
}

fn an_array_whose_address_is_taken_is_not_compiled_in(device: &Device) -> Outcome {
    forced(|| {
        let text = "KERNEL k(const int* sizes, const size_t* end, long long* out) {
            if (threadIdx.x == 0) *out = 600 / sizes[0] + ((const int*)*end - sizes);
        }";
        let (stream, k) = (
            device.stream()?,
            build_both(device, text)?.safe_kernel("k")?,
        );
        let (mut end, mut out) = (stream.zeros::<u64>(1)?, stream.zeros::<i64>(1)?);
        let (constant, guessed) = (stream.constant(&[6, 1, 1])?, stream.upload(&[6, 1, 1])?);
        for sizes in [&*constant, &guessed] {
            let dims = Dims::grid(1).block(32);
            let mut graph =
                stream.record(|rec| rec.launch_safe(&k, dims, (sizes, &end, &mut out)))?;
            // The address is taken after the first `optimize`, and before the second.
            for _ in 0..2 {
                assert!(stream.optimize(&mut graph)?.kernels()[0].is_specialized());
                stream.write(&mut end, &[sizes.view(3..)?.address()?])?;
                stream.replay(&mut graph)?;
                assert_eq!(stream.download(&out)?, [103]);
            }
        }
        Ok(())
    })
}

/// One launch of `GATHER`. Each choice has few values, so that a changed launch often finds a variant.
#[derive(Clone, Copy)]
struct Gather {
    from: usize,
    to: usize,
    start: usize,
    sizes: [usize; 2],
    n: i32,
    blocks: usize,
}

const BUFFERS: usize = 4;
const LEN: usize = 256;

impl Gather {
    fn random(random: &mut Random) -> Self {
        let (from, to) = (random.below(BUFFERS), random.below(BUFFERS));
        let mut rarely =
            |usual: usize, other: usize| if random.below(5) == 0 { other } else { usual };
        Self {
            from,
            to,
            start: rarely(0, 1),
            sizes: [if from == to { 1 } else { 2 }, rarely(3, 4)],
            n: rarely(100, 7) as i32,
            blocks: rarely(2, 1),
        }
    }

    /// Calls `launch` with its geometry and arguments.
    fn with(
        self,
        stream: &Stream,
        buffers: &mut [Buffer<u32>],
        launch: impl FnOnce(Dims, ArgList<'_>) -> kiln::Result<()>,
    ) -> kiln::Result<()> {
        let sizes = stream.constant(&self.sizes)?;
        let mut args = ArgList::new();
        if self.from == self.to {
            args.push(same_as(1))
                .push(buffers[self.to].view_mut(self.start..)?);
        } else {
            let [from, to] = buffers.get_disjoint_mut([self.from, self.to]).unwrap();
            args.push(from.view(self.start..)?).push(to);
        }
        args.push(&sizes).push(0).push(self.n);
        launch(Dims::grid(self.blocks).block(32), args)
    }
}

fn forced_random_programs_equal_their_plain_runs(device: &Device) -> Outcome {
    forced(|| {
        let (stream, kernel) = (
            device.stream()?,
            build_both(device, GATHER)?.kernel("gather")?,
        );
        let fresh =
            || Vec::from_iter((0..BUFFERS).map(|index| stream.upload(&iota(LEN + index)).unwrap()));
        fn run(
            queue: &impl Enqueue,
            stream: &Stream,
            kernel: &Kernel,
            program: &[Gather],
            buffers: &mut [Buffer<u32>],
        ) -> kiln::Result<()> {
            program.iter().try_for_each(|step| {
                // SAFETY: each buffer has room for the strides, and one that is passed twice is not strided.
                step.with(stream, buffers, |dims, args| unsafe {
                    queue.launch(kernel, dims, args)
                })
            })
        }
        for seed in 0..if device.info().is_emulated() { 3 } else { 8 } {
            let (mut random, mut plain, mut optimized) = (Random(seed), fresh(), fresh());
            let mut program: Vec<_> = (0..10).map(|_| Gather::random(&mut random)).collect();
            let mut graph =
                stream.record(|rec| run(rec, &stream, &kernel, &program, &mut optimized))?;
            let report = stream.optimize(&mut graph)?;
            assert!(
                report.kernels().iter().all(KernelVerdict::is_specialized),
                "{report}"
            );
            for round in 0..24 {
                run(&stream, &stream, &kernel, &program, &mut plain)?;
                stream.replay(&mut graph)?;
                for (plain, optimized) in plain.iter().zip(&optimized) {
                    assert!(
                        stream.download(plain)? == stream.download(optimized)?,
                        "seed {seed}, round {round}"
                    );
                }
                let (launch, other) = (random.below(program.len()), Gather::random(&mut random));
                let (from, to, stride) = (
                    program[launch].from,
                    program[launch].to,
                    program[launch].sizes[0],
                );
                // Half of the changes keep the buffers, so that they are patched in place.
                program[launch] = match random.below(2) {
                    0 => Gather {
                        from,
                        to,
                        sizes: [stride, other.sizes[1]],
                        ..other
                    },
                    _ => other,
                };
                match round % 3 {
                    0 => stream.record_into(&mut graph, |rec| {
                        run(rec, &stream, &kernel, &program, &mut optimized)
                    })?,
                    // SAFETY: as in `run`.
                    _ => program[launch].with(&stream, &mut optimized, |dims, args| unsafe {
                        graph.update(launch, dims, args)
                    })?,
                }
            }
        }
        Ok(())
    })
}
