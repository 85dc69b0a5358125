//! The conjugate-gradient example, beside the same kernels driven from the host by cudarc.

use anyhow::{Result, ensure};
use cudarc::driver::PushKernelArg;
use kiln::prelude::*;

use crate::compare::{Bench, Comparison, Phase};
use crate::peers::{self, Cudarc};
use crate::raw;

#[path = "../../kiln/examples/conjugate_gradient/solver.rs"]
mod example;

use example::{BLOCK, MAX_ITERATIONS, Problem, Solver};

pub fn run(bench: &mut Bench) -> Result<()> {
    let device = bench.device.clone();
    let (stream, problem) = (
        &device.stream()?,
        &Problem::new(if bench.quick { 32 } else { 256 }),
    );
    let expect = |x: Vec<f64>| {
        let residual = problem.relative_residual(&x);
        ensure!(
            residual < 2.0 * example::TOLERANCE,
            "the residual is {residual}"
        );
        Ok(())
    };
    let mut solver = Solver::new(stream, problem)?;
    let mut graph = stream.record(|rec| solver.solve(rec))?;
    stream.replay(&mut graph)?;
    let iterations = solver.iterations(stream)?;
    let title = format!(
        "Conjugate gradients, {0}×{0}, each of {iterations} iterations",
        problem.side
    );
    let mut comparison = Comparison::new(title, iterations as usize, 11);

    for setting in [Cudarc::Defaults, Cudarc::Fastest]
        .into_iter()
        .filter(|_| device.backend() == Backend::Cuda)
    {
        let (peer, cubin) = (
            setting.stream(&device)?,
            raw::cubin(&device, example::CUDA)?,
        );
        let function = |name| peers::function(&peer, &cubin, name);
        let (start, apply, advance, turn) = (
            function("start")?,
            function("apply")?,
            function("advance")?,
            function("turn")?,
        );
        let (side, cells) = (problem.side as i32, problem.b.len());
        let (b, limit, config) = (
            peer.clone_htod(&problem.b)?,
            problem.limit(),
            peers::config(cells / BLOCK, BLOCK),
        );
        let zeros = |len| peer.alloc_zeros::<f64>(len);
        let (mut x, mut r, mut p, mut q) =
            (zeros(cells)?, zeros(cells)?, zeros(cells)?, zeros(cells)?);
        let (mut rr, mut pq, mut last_rr) =
            (zeros(cells / BLOCK)?, zeros(cells / BLOCK)?, zeros(1)?);
        let (mut going, mut count) = (peer.alloc_zeros::<u32>(1)?, peer.alloc_zeros::<u32>(1)?);
        comparison.row(setting.name(), move |phase| {
            macro_rules! launch {
                ($function:ident($($arg:expr),*)) => {
                    // SAFETY: these are the example's launches.
                    unsafe { peer.launch_builder(&$function)$(.arg($arg))*.launch(config)? }
                };
            }
            if let Phase::Check(_) = phase {
                ensure!(
                    peer.clone_dtoh(&count)? == [iterations],
                    "it took other iterations than kiln"
                );
                return expect(peer.clone_dtoh(&x)?);
            }
            if phase == Phase::Run {
                launch!(start(
                    &b, &mut x, &mut r, &mut p, &mut rr, &mut going, &mut count
                ));
                let mut is_going = [1];
                while is_going != [0] {
                    launch!(apply(&side, &p, &mut q, &mut pq, &rr, &mut last_rr));
                    launch!(advance(&p, &q, &pq, &last_rr, &mut x, &mut r, &mut rr));
                    launch!(turn(
                        &r,
                        &rr,
                        &last_rr,
                        &mut p,
                        &limit,
                        &MAX_ITERATIONS,
                        &mut going,
                        &mut count
                    ));
                    // A copy to ordinary memory returns when it has ended.
                    peer.memcpy_dtoh(&going, &mut is_going)?;
                }
            }
            Ok(())
        });
    }

    let mut optimized = stream.record(|rec| solver.solve(rec))?;
    bench.note(&stream.optimize(&mut optimized)?);
    for (name, mut graph) in [("kiln", graph), ("kiln, optimised", optimized)] {
        let solver = &solver;
        comparison.row(name, move |phase| match phase {
            Phase::Run => Ok(stream
                .replay(&mut graph)
                .and_then(|()| stream.synchronize())?),
            // The two share their memory, so each result is checked at once.
            Phase::Settle => {
                ensure!(
                    solver.iterations(stream)?.abs_diff(iterations) <= iterations / 100,
                    "other iterations"
                );
                expect(stream.download(&solver.x)?)
            }
            Phase::Check(_) => Ok(()),
        });
    }
    bench.run(comparison)
}
