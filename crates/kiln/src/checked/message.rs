//! Words a checked kernel's failure.

use kiln_ptx::Space;
use kiln_ptx::bounds::{Cause, Checks, Problem, Record, Target};

use crate::backend::compile::demangle;
use crate::signature::{ParamKind, Signature, Type};
use crate::{Error, ErrorKind};

/// What it takes to read a kernel's record. It outlives the kernel while a failure is unread.
pub(crate) struct Description {
    pub checks: Checks,
    pub signature: Signature,
}

impl Description {
    pub fn error(&self, record: &Record) -> Option<Error> {
        let failure = self.checks.explain(record)?;
        let deed = match failure.cause {
            Cause::Deed(deed) => deed,
            Cause::Access {
                writes,
                bytes,
                target,
                offset,
                target_bytes,
                problem,
                ..
            } => {
                let verb = if writes { "wrote" } else { "read" };
                format!(
                    "{verb} {}",
                    self.access(&target, offset, [bytes, target_bytes], problem)
                )
            }
        };
        let (name, block, thread) = (
            self.signature.name(),
            index(failure.block),
            index(failure.thread),
        );
        let message = format!(
            "`{name}` {deed} ({}, block {block}, thread {thread})",
            failure.line
        );
        Some(Error::new(ErrorKind::Check, message))
    }

    fn access(
        &self,
        target: &Target,
        offset: i64,
        [bytes, room]: [u64; 2],
        problem: Problem,
    ) -> String {
        let size = counted(bytes, "byte");
        let (name, element) = match target {
            Target::Nothing => {
                return match problem {
                    Problem::Misaligned(align) => {
                        format!("{size} at {offset:#x}, which is no multiple of {align}")
                    }
                    _ => format!(
                        "{size} at {offset:#x}, which is in nothing that it may use so; {DECLARE}"
                    ),
                };
            }
            Target::Variable(Space::Local, _) => ("its thread's own arrays".into(), None),
            Target::Variable(Space::Param, _) => ("a parameter".into(), None),
            Target::Variable(_, symbol) if symbol.contains("__kiln_c") => {
                ("a `Constant`".into(), None)
            }
            Target::Variable(_, symbol) => (
                format!("`{}`", demangle(symbol).as_deref().unwrap_or(symbol)),
                None,
            ),
            Target::Slot(slot) => {
                let param = &self.signature.params()[slot.parameter];
                let name = param
                    .name()
                    .map_or(format!("argument {}", slot.parameter), |name| {
                        format!("`{name}`")
                    });
                match param.kind {
                    ParamKind::Pointer { target, .. } => {
                        (name, param.name().zip(size_of_element(target)))
                    }
                    _ if room == 0 => {
                        return format!(
                            "{size} at {offset:#x} through a pointer in {name}, which leads to nothing that it may use; {DECLARE}"
                        );
                    }
                    _ if param.size == 8 => (name, None),
                    _ => (
                        format!(
                            "the target of the pointer at byte {} of {name}",
                            slot.offset
                        ),
                        None,
                    ),
                }
            }
        };
        // Of a wide access, the first element that is outside is named.
        let (what, length) =
            match element.filter(|&(_, size)| offset % size == 0 && room as i64 % size == 0) {
                Some((array, size)) => {
                    let first = if problem == Problem::Outside && offset >= 0 {
                        offset.max(room as i64)
                    } else {
                        offset
                    };
                    (
                        format!("{array}[{}]", first / size),
                        counted(room / size as u64, "element"),
                    )
                }
                None => (
                    format!("{size} at byte {offset} of {name}"),
                    counted(room, "byte"),
                ),
            };
        match problem {
            Problem::Outside if matches!(target, Target::Slot(_)) && room == 0 => {
                format!("{what}, but {name} is null or empty")
            }
            Problem::Outside if element.is_some() => format!("{what}, but {name} has {length}"),
            Problem::Outside => format!("{what}, where there are {length}"),
            Problem::ReadOnly if matches!(target, Target::Slot(_)) => format!(
                "{what}, but may only read it; pass `&mut`, or declare it with `also_writes`"
            ),
            Problem::ReadOnly => format!("{what}, which is constant"),
            Problem::Misaligned(align) => {
                format!("{what}, whose address is no multiple of {align}, as that access needs")
            }
        }
    }
}

const DECLARE: &str = "memory behind pointers needs `also_reads` or `also_writes`";

fn size_of_element(ty: Type) -> Option<i64> {
    let size = match ty {
        Type::Scalar(scalar) => scalar.size(),
        Type::Vector(scalar, lanes) => scalar.size() * usize::from(lanes),
        Type::Struct(size) => size,
        Type::Unknown => 0,
    };
    (size > 0).then_some(size as i64)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn index(index: [u32; 3]) -> String {
    match index {
        [x, 0, 0] => x.to_string(),
        [x, y, 0] => format!("({x}, {y})"),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}
