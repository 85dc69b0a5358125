//! Writes the source of a specialised kernel.
//!
//! The user's text stays as it is, but its kernels are compiled as device functions. One new kernel
//! with the same parameters calls the chosen one, with all that is assumed spelled out, and the
//! compiler inlines the call.

use std::fmt::Write;

use kiln_source::Text;

use crate::signature::{ParamKind, Signature, Type};
use crate::vocabulary::{ALIGNMENT, Assumed, Assumptions, Guess};

pub(super) const NAME: &str = "__kiln_specialized";

/// `__forceinline__` would break explicit instantiations. The attributes that only a kernel may
/// have are dropped: the wrapper has bounds of its own, and kernels that need the rest stay plain.
const BEFORE: &str = r#"#undef __global__
#undef __launch_bounds__
#undef __grid_constant__
#undef __cluster_dims__
#undef __maxnreg__
#define __global__ __device__ __attribute__((always_inline))
#define __launch_bounds__(...)
#define __grid_constant__
#define __cluster_dims__(...)
#define __maxnreg__(...)
#line 1
"#;

/// Every name is reserved, so that no user's macro rewrites one.
const AFTER: &str = r#"
#undef __global__
#undef __launch_bounds__
template<class...> struct __kiln_pack;
template<int, class> struct __kiln_nth;
template<class _Head, class... _Rest> struct __kiln_nth<0, __kiln_pack<_Head, _Rest...> > { typedef _Head __t; };
template<int _Nth, class _Head, class... _Rest> struct __kiln_nth<_Nth, __kiln_pack<_Head, _Rest...> >
  : __kiln_nth<_Nth - 1, __kiln_pack<_Rest...> > {};
template<class... _Ts> __device__ __kiln_pack<_Ts...>* __kiln_params(void(*)(_Ts...));
template<class> struct __kiln_target;
template<class _Ty> struct __kiln_target<_Ty*> { typedef _Ty __t; };
"#;

pub(super) fn wrap(source: &Text, kernel: &Signature, assumptions: &Assumptions) -> Text {
    let callee = callee(kernel.name());
    let (mut types, mut body) = (String::new(), String::new());
    let (mut params, mut args) = (Vec::new(), Vec::new());
    // Writing to a `String` cannot fail.
    for (index, (param, assumed)) in kernel.params().iter().zip(&assumptions.params).enumerate() {
        let (ty, name) = (format!("__kiln_t{index}"), format!("__kiln_a{index}"));
        let _ = writeln!(types, "typedef __kiln_nth<{index}, __kiln_all>::__t {ty};");
        // Memory that is written is never `__restrict__`: the compiler might then keep a value in
        // a register across a barrier, while another thread changes it.
        let is_read_only = matches!(
            assumed,
            Assumed::Buffer {
                is_read_only: true,
                ..
            }
        );
        params.push(format!(
            "{ty} {}{name}",
            if is_read_only { "__restrict__ " } else { "" }
        ));
        args.push(match assumed {
            Assumed::Nothing => name,
            Assumed::Null => format!("({ty})0"),
            Assumed::Value(bytes) if matches!(param.kind, ParamKind::Value(Type::Scalar(_))) => {
                format!("({ty}){}", words(bytes))
            }
            Assumed::Value(bytes) => {
                let copy = format!("memcpy((void*)&{name}, __kiln_w, {})", bytes.len());
                let _ = writeln!(
                    body,
                    "{{ const unsigned long long __kiln_w[] = {{{}}}; {copy}; }}",
                    words(bytes)
                );
                name
            }
            Assumed::Buffer { is_aligned, .. } => {
                let _ = writeln!(body, "__builtin_assume({name} != 0);");
                match is_aligned {
                    true => {
                        format!("({ty})__builtin_assume_aligned((const void*){name}, {ALIGNMENT})")
                    }
                    false => name,
                }
            }
            Assumed::Constant(bytes) => {
                types += &array(index, bytes);
                format!("({ty})(const void*)__kiln_c{index}")
            }
        });
    }
    for (sizes, size, index) in [
        (Some(assumptions.block), "blockDim", "threadIdx"),
        (assumptions.grid, "gridDim", "blockIdx"),
    ] {
        for (axis, n) in ["x", "y", "z"].into_iter().zip(sizes.into_iter().flatten()) {
            let _ = writeln!(
                body,
                "__builtin_assume({size}.{axis} == {n}u); __builtin_assume({index}.{axis} < {n}u);"
            );
        }
    }

    if !assumptions.guesses.is_empty() {
        let (mut likely, mut tests) = (args.clone(), Vec::new());
        for Guess { param, contents } in &assumptions.guesses {
            types += &array(*param, contents);
            likely[*param] = format!("(__kiln_t{param})(const void*)__kiln_c{param}");
            let size = Guess::word_bytes(contents.len());
            let ty = if size == 8 {
                "unsigned long long"
            } else {
                "unsigned"
            };
            let last = contents.len() / size - 1;
            let word = |array| {
                format!(
                    "((const {ty}*)(const void*){array}{param})[__kiln_lane < {last}u ? __kiln_lane : {last}u]"
                )
            };
            tests.push(format!("({} == {})", word("__kiln_a"), word("__kiln_c")));
        }
        // All warps find the same, so barriers stay whole on either path.
        let _ = writeln!(
            body,
            "unsigned __kiln_lane; asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(__kiln_lane));\n\
             if (__all_sync(~0u, {})) {{ ({callee})({}); return; }}",
            tests.join(" & "),
            likely.join(", ")
        );
    }

    let threads: usize = assumptions.block.iter().product();
    let content = format!(
        "{BEFORE}{}\n{AFTER}typedef __kiln_target<decltype(__kiln_params({callee}))>::__t __kiln_all;\n{types}\
         extern \"C\" __attribute__((__global__, __launch_bounds__({threads}))) void {NAME}({}) {{\n{body}({callee})({});\n}}\n",
        source.content,
        params.join(", "),
        args.join(", ")
    );
    Text {
        content: content.into(),
        ..source.clone()
    }
}

/// Defines `__kiln_c{index}`, an array with these contents.
fn array(index: usize, bytes: &[u8]) -> String {
    // With no padding, so that a checked kernel can read no more than it was given.
    let (ty, size) = match bytes.len() % 8 {
        0 => ("long long", 8),
        4 => ("int", 4),
        _ => ("char", 1),
    };
    let literals = Vec::from_iter(bytes.chunks(size).map(words)).join(", ");
    format!(
        "__device__ __attribute__((aligned({ALIGNMENT}))) const unsigned {ty} __kiln_c{index}[] = {{{literals}}};\n"
    )
}

/// An expression for a pointer to the kernel. An overloaded one's name ends with its parameters.
fn callee(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    match name.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        Some((name, params)) => format!("static_cast<void(*)({params})>(&{name})"),
        None => format!("&{name}"),
    }
}

/// A list of 64-bit literals. The last is padded with zeros.
fn words(bytes: &[u8]) -> String {
    let word = |chunk: &[u8]| {
        chunk
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte))
    };
    let literals: Vec<_> = bytes
        .chunks(8)
        .map(|chunk| format!("{:#x}ull", word(chunk)))
        .collect();
    literals.join(", ")
}
