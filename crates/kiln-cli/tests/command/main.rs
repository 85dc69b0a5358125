//! The command, as users run it.

mod arguments;
mod bench;
mod bounds;
mod build;
#[cfg(target_os = "linux")]
mod capture;
mod completions;
mod devices;
mod drivers;
#[cfg(target_os = "linux")]
mod emulator;
mod jobs;
#[cfg(target_os = "linux")]
mod outputs;
mod promises;
#[cfg(target_os = "linux")]
mod results;
mod run;
mod specialize;
mod support;
mod tensors;
mod toolkits;
mod tune;

fn main() {
    kiln_tune::serve_if_worker();
    #[cfg(target_os = "linux")]
    capture::guest::run_if_asked();
    kiln_testkit::run([
        devices::tests(),
        #[cfg(target_os = "linux")]
        emulator::tests(),
        build::tests(),
        toolkits::tests(),
        drivers::tests(),
        jobs::tests(),
        run::tests(),
        arguments::tests(),
        tensors::tests(),
        completions::tests(),
        promises::tests(),
        bench::tests(),
        bounds::tests(),
        specialize::tests(),
        tune::tests(),
        #[cfg(target_os = "linux")]
        results::tests(),
        #[cfg(target_os = "linux")]
        outputs::tests(),
        #[cfg(target_os = "linux")]
        capture::tests(),
    ])
}
