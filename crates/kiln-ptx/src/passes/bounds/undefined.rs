//! Gives first values to what the assembler would otherwise take for undefined.
//!
//! It may keep a thread's own arrays in registers, and gives each read of an undefined register
//! whichever one it likes. A test would then see one value, and its access another.

use std::fmt::Write;

use super::flat::Flat;
use crate::Space;

/// The bytes of one store. Each local variable is padded and aligned to it.
pub(super) const STEP: u64 = 16;
/// A larger variable is zeroed in a loop.
const MOST_UNROLLED: u64 = 16 * STEP;

/// PTX for the start of the kernel, which zeroes its local variables and its carry flag.
pub(super) fn zero_memory_and_carry(flat: &Flat) -> String {
    let mut text = String::from("{ .reg .b64 %at; .reg .b32 %left; .reg .pred %more;\n");
    let locals = flat.variables.iter().map(|storage| &storage.declared);
    // Writing to a `String` cannot fail.
    for local in locals.filter(|variable| variable.space == Space::Local) {
        let (name, bytes) = (&local.name, local.size());
        if bytes <= MOST_UNROLLED {
            for offset in (0..bytes).step_by(STEP as usize) {
                let _ = writeln!(text, "st.local.v4.b32 [{name}+{offset}], {{0, 0, 0, 0}};");
            }
        } else {
            let _ = writeln!(
                text,
                "mov.u64 %at, {name}; mov.u32 %left, {bytes}; {name}_next: st.local.v4.b32 [%at], {{0, 0, 0, 0}};
                add.u64 %at, %at, {STEP}; sub.u32 %left, %left, {STEP}; setp.ne.u32 %more, %left, 0; @%more bra {name}_next;"
            );
        }
    }
    if (flat.kernel.instructions()).any(|own| matches!(own.name(), "addc" | "subc" | "madc")) {
        text += "add.cc.u32 %left, 0, 0;\n";
    }
    text + "}\n"
}
