//! The command, as users run it.

mod bench;
mod build;
mod completions;
mod devices;
mod promises;
mod run;
mod support;
mod tensors;
mod tune;

fn main() {
    kiln_tune::serve_if_worker();
    kiln_testkit::run([
        devices::tests(),
        build::tests(),
        run::tests(),
        tensors::tests(),
        completions::tests(),
        promises::tests(),
        bench::tests(),
        tune::tests(),
    ])
}
