//! Makes kernels safe to start before the kernel ahead of them has ended.

use crate::{Instruction, Module, Statement};

impl Module {
    /// Makes `griddepcontrol.wait` the first instruction of every kernel, and raises the version and
    /// the target to the first that have it.
    ///
    /// It must be first: ptxas moves `ld.global.nc` above a later one, and that reads stale data.
    pub fn wait_for_earlier_kernels(&mut self) {
        self.version = self.version.max((7, 8));
        let is_older = |word: &&mut String| {
            let number = word
                .strip_prefix("sm_")
                .and_then(|rest| rest.parse::<u32>().ok());
            number.is_some_and(|number| number < 90)
        };
        if let Some(target) = self.target.iter_mut().find(is_older) {
            *target = "sm_90".into();
        }
        let kernels = self.functions_mut().filter(|function| function.is_kernel);
        for body in kernels.filter_map(|kernel| kernel.body.as_mut()) {
            let declarations = body
                .iter()
                .take_while(|statement| matches!(statement, Statement::Variable(_)));
            let wait = Instruction::new("griddepcontrol.wait", []);
            body.insert(declarations.count(), Statement::Instruction(wait));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Module;

    #[test]
    fn the_wait_comes_before_every_instruction_and_label_of_a_kernel() {
        let text = ".version 7.0 .target sm_80 .func f() { ret; } .entry k() { .reg .b32 %a; top: mov.u32 %a, 1; bra top; }";
        let expected = ".version 7.8 .target sm_90 .func f() { ret; }
            .entry k() { .reg .b32 %a; griddepcontrol.wait; top: mov.u32 %a, 1; bra top; }";
        let mut module = Module::parse(text).unwrap();
        module.wait_for_earlier_kernels();
        assert_eq!(
            module.to_string(),
            Module::parse(expected).unwrap().to_string()
        );
    }
}
