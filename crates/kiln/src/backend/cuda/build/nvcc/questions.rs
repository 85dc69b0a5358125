//! Puts kiln's questions to nvcc, which has nothing like NVRTC's name expressions.
//!
//! Each question initialises a device variable, so the PTX has a line with its answer:
//!
//! ```text
//! .global .align 8 .u64 __kiln_answer_3 = _Z4fillIfEvPT_;
//! ```

use kiln_source::render::{PROBE, line_marker};

use super::super::cxx;
use super::super::probes::{self, Answers};
use crate::format::Diagnostic;

/// The file that diagnostics name for a question. Line 1 is the first.
pub(super) const QUESTIONS: &str = "<kiln questions>";
/// The file that diagnostics name for an instance of a template.
pub(super) const INSTANCES: &str = "<kiln instances>";

const ANSWER: &str = "__kiln_answer_";
/// How the symbols of the kernel template in [`cxx::PROBE`] start.
const PROBE_KERNEL: &str = "_Z11__kiln_tell";

/// Host code that makes nvcc compile these instances of kernel templates.
pub(super) fn instantiate(instances: &[String]) -> String {
    let uses = instances
        .iter()
        .map(|instance| format!("(void){};\n", probes::address_of(instance)));
    format!(
        "{}void __kiln_instances() {{ {} }}\n",
        line_marker(1, INSTANCES),
        String::from_iter(uses)
    )
}

pub(super) fn ask(questions: &[String]) -> String {
    if questions.is_empty() {
        return String::new();
    }
    let mut text = line_marker(1, PROBE) + cxx::PROBE;
    text += "template<class> __global__ void __kiln_tell() {}\n";
    text += &line_marker(1, QUESTIONS);
    for (index, question) in questions.iter().enumerate() {
        let pointer = "const volatile void*";
        text += &format!("__device__ {pointer} {ANSWER}{index} = ({pointer}){question};\n");
    }
    text
}

/// Drops the questions that made a compile fail. Returns false if the fault lies elsewhere.
pub(super) fn drop_failed(questions: &mut Vec<String>, diagnostics: &[Diagnostic]) -> bool {
    let errors = || diagnostics.iter().filter(|found| found.is_error());
    let is_in = |file| move |error: &Diagnostic| error.file.as_deref() == Some(file);
    let count = questions.len();
    if !errors().all(|error| is_in(QUESTIONS)(error) || is_in(PROBE)(error)) {
        return false;
    }
    if errors().any(is_in(PROBE)) {
        questions.clear();
    }
    let mut lines = 1..;
    questions.retain(|_| {
        let line = lines.next();
        !errors().any(|error| error.line == line)
    });
    questions.len() < count
}

/// The PTX without all that the questions added to it, and their answers.
pub(super) fn take_answers(ptx: &str, questions: &[String]) -> (String, Answers) {
    let (mut rest, mut answers) = (String::with_capacity(ptx.len()), Answers::new());
    let mut lines = ptx.split_inclusive('\n');
    while let Some(line) = lines.next() {
        if let Some((_, answer)) = line.split_once(ANSWER) {
            answers.extend(read_answer(answer, questions));
        } else if !line.contains(PROBE_KERNEL) {
            rest += line;
        } else if line.contains(".entry") {
            // A declaration ends with the first, and a definition with the second.
            lines.find(|line| matches!(line.trim_end(), ";" | "}"));
        }
    }
    (rest, answers)
}

/// Reads `3 = symbol;`, or `3 = generic(symbol);` for a variable.
fn read_answer(text: &str, questions: &[String]) -> Option<(String, String)> {
    let (index, value) = text.trim_end().strip_suffix(';')?.split_once(" = ")?;
    let symbol = value.trim_start_matches("generic(").trim_end_matches(')');
    Some((
        questions.get(index.parse::<usize>().ok()?)?.clone(),
        symbol.to_owned(),
    ))
}
