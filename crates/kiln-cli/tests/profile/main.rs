//! `kiln profile` and `kiln report`, run as a user runs them.

mod browser;
mod programs;
mod reports;
mod support;
mod timeline;
mod transparency;

fn main() {
    if let Ok(behaviour) = std::env::var(programs::GUEST) {
        return programs::guest(&behaviour).expect("the profiled program failed");
    }
    kiln_testkit::run([
        programs::tests(),
        transparency::tests(),
        reports::tests(),
        timeline::tests(),
    ]);
}
