//! Tests of the interpreter and its checks, below the driver.

mod candle;
mod checks;
mod forms;
mod fuzz;
mod images;
mod oracle;
mod programs;
mod support;
mod values;

fn main() {
    kiln_testkit::run([
        candle::tests(),
        checks::tests(),
        forms::tests(),
        fuzz::tests(),
        images::tests(),
        programs::tests(),
    ]);
}
