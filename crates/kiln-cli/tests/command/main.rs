//! The command, as users run it.

mod bench;
mod build;
mod completions;
mod devices;
mod drivers;
mod jobs;
mod promises;
mod run;
mod support;
mod tensors;
mod toolkits;
mod tune;

fn main() {
    kiln_tune::serve_if_worker();
    kiln_testkit::run([
        devices::tests(),
        build::tests(),
        toolkits::tests(),
        drivers::tests(),
        jobs::tests(),
        run::tests(),
        tensors::tests(),
        completions::tests(),
        promises::tests(),
        bench::tests(),
        tune::tests(),
    ])
}
