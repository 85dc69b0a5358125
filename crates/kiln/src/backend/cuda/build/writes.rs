//! Finds the variables in PTX that no kernel can write.
//!
//! NVRTC puts a file's constants in global memory, as it does a `__device__` variable, and PTX has no
//! word for `const`. So this follows each variable's address through the registers. If it only ever
//! reaches loads, the variable is read-only. Any other use counts as a write, such as a store of
//! the address, a call, or an instruction that is not known here.

use std::collections::{HashMap, HashSet};

/// Instructions whose first operand gets an address if another operand has one.
const ARITHMETIC: [&str; 7] = ["mov", "cvta", "cvt", "add", "sub", "mad", "selp"];

/// Declarations of variables that code outside this PTX can write.
const SHARED_WITH_OTHERS: [&str; 4] = [".visible", ".extern", ".common", ".managed"];

/// Those of `variables` that are only read.
pub(super) fn read_only<'a>(ptx: &str, mut variables: HashSet<&'a str>) -> HashSet<&'a str> {
    let mut function = Flow::default();
    let code = ptx.lines().filter_map(|line| line.split("//").next());
    for statement in code.flat_map(|line| line.split(';')) {
        if variables.is_empty() {
            break;
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_$%.@!".contains(c);
        let words = |text| str::split(text, move |c| !is_name(c)).filter(|word| !word.is_empty());
        let mut operands = words(statement).skip_while(|word| word.starts_with('@'));
        match operands.next().and_then(|first| first.split('.').next()) {
            None | Some("ld" | "ldu" | "setp") => {}
            Some("") if words(statement).any(|word| matches!(word, ".entry" | ".func")) => {
                std::mem::take(&mut function).remove_written(&mut variables);
            }
            Some("") => {
                let (declared, initialiser) = statement.split_once('=').unwrap_or((statement, ""));
                function.written.extend(words(initialiser));
                if words(declared).any(|word| SHARED_WITH_OTHERS.contains(&word)) {
                    function.written.extend(words(declared));
                }
            }
            Some(name) if ARITHMETIC.contains(&name) && !statement.contains('{') => {
                let result = operands.next().unwrap_or_default();
                function.sources.entry(result).or_default().extend(operands);
            }
            Some(_) => function.written.extend(words(statement)),
        }
    }
    function.remove_written(&mut variables);
    variables
}

/// How values move between the registers of one function, whatever their order.
#[derive(Default)]
struct Flow<'a> {
    /// What each register is computed from.
    sources: HashMap<&'a str, Vec<&'a str>>,
    /// Registers and variables through which memory may be written.
    written: Vec<&'a str>,
}

impl Flow<'_> {
    fn remove_written(mut self, variables: &mut HashSet<&str>) {
        while let Some(name) = self.written.pop() {
            variables.remove(name);
            self.written
                .extend(self.sources.remove(name).unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::format::Variables;
    use crate::{BuildOptions, Source};

    const TABLE: &str = "[4] = {3, 1, 4, 9};";

    #[test]
    fn only_variables_that_a_kernel_could_write_are_state() {
        if kiln_sys::nvrtc::api().is_err() {
            let required = std::env::var("KILN_TEST_REQUIRE").unwrap_or_default();
            return assert!(!required.contains("nvrtc"), "there is no NVRTC");
        }
        let counter = "struct S { mutable int n; int t[4]; };";
        let cases = [
            (
                false,
                "const int n = 5; constexpr float c = 2;",
                "*y = n * c;",
            ),
            (false, &format!("const int t{TABLE}"), "*y = t[*y];"),
            (
                false,
                &format!("static constexpr int t{TABLE}"),
                "*y = t[*y];",
            ),
            (
                false,
                &format!("__device__ const int t{TABLE}"),
                "*y = t[*y];",
            ),
            (false, "", &format!("static const int t{TABLE} *y = t[*y];")),
            (false, "", "printf(\"%s\", \"text\");"),
            (
                false,
                "#include <cooperative_groups.h>",
                "cooperative_groups::this_thread_block().sync();",
            ),
            (true, "__device__ int n;", "*y = n;"),
            (true, "__managed__ int n;", "*y = n;"),
            (true, "", "static int n; *y = n++;"),
            (true, "", "static int t[4]; *y = atomicAdd(t + *y, 1);"),
            (true, "", "static int n; *(int**)y = &n;"),
            (true, "template <class T> __device__ T n;", "n<int> += *y;"),
            (
                true,
                "static __device__ int* get() { static int n; return &n; }",
                "*get() += *y;",
            ),
            (
                true,
                &format!("{counter} __device__ const S s = {{}};"),
                "s.n += s.t[*y];",
            ),
        ];
        for (is_state, outside, body) in cases {
            let text = format!("{outside}\n__global__ void k(int* y) {{ {body} }}");
            for relocatable in [false, true] {
                let options = BuildOptions::new().cache(None).relocatable(relocatable);
                let arch = "compute_80".parse().unwrap();
                let binary = Source::cuda("test.cu", &text)
                    .compile(arch, &options)
                    .unwrap();
                let found = binary.0.shared_state() == Variables::Mutable;
                assert_eq!(found, is_state, "{text}, relocatable: {relocatable}");
            }
        }
    }
}
