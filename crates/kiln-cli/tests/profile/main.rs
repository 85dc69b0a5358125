//! `kiln profile` and `kiln report`, run as a user runs them.

mod browser;
mod graphs;
mod programs;
mod reports;
mod support;
mod timeline;
mod transparency;

fn main() {
    if let Ok(behaviour) = std::env::var(programs::GUEST) {
        if behaviour == graphs::GUEST {
            return graphs::guest().expect("the profiled program failed");
        }
        return programs::guest(&behaviour).expect("the profiled program failed");
    }
    kiln_testkit::run([
        programs::tests(),
        transparency::tests(),
        reports::tests(),
        graphs::tests(),
        timeline::tests(),
    ]);
}
