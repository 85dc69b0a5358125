//! Parameter types from what `clGetKernelArgInfo` says.
//!
//! Drivers leave typedefs unresolved and give no sizes. For a type that is not built in, an empty
//! kernel is appended to the source whose required work-group size spells out the type's size,
//! alignment and kind. The driver reports that size without a launch.

use std::fmt::Write;

use kiln_sys::opencl as cl;

use crate::format::signature::{Param, ParamKind, Scalar, Type};

const SCALARS: [(&str, Scalar); 12] = [
    ("char", Scalar::I8),
    ("uchar", Scalar::U8),
    ("short", Scalar::I16),
    ("ushort", Scalar::U16),
    ("int", Scalar::I32),
    ("uint", Scalar::U32),
    ("long", Scalar::I64),
    ("ulong", Scalar::U64),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
    ("half", Scalar::F16),
    ("bool", Scalar::Bool),
];

/// One parameter, as the driver reports it.
#[derive(Clone, Debug)]
pub(crate) struct Reported {
    pub name: String,
    pub type_name: String,
    pub address_space: cl::cl_kernel_arg_address_qualifier,
    pub access: cl::cl_kernel_arg_access_qualifier,
    pub qualifiers: cl::cl_kernel_arg_type_qualifier,
}

/// A value's type, or a pointer's target.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// The built-in name, if the type has one.
    name: Option<String>,
    data: Type,
    size: usize,
    align: usize,
}

/// Every built-in type that a typedef can stand for. A probe answers with an index into this.
fn built_in_names() -> impl Iterator<Item = String> {
    let numbers = SCALARS[..11].iter().flat_map(|(scalar, _)| {
        ["", "2", "3", "4", "8", "16"].map(|lanes| format!("{scalar}{lanes}"))
    });
    numbers.chain(["bool", "signed char", "sampler_t"].map(str::to_owned))
}

impl Layout {
    fn built_in(name: &str) -> Option<Self> {
        let name = name.replace("unsigned ", "u").replace("signed ", "");
        let (scalar, lanes) = name.split_at(
            name.find(|c: char| c.is_ascii_digit())
                .unwrap_or(name.len()),
        );
        let scalar = SCALARS
            .iter()
            .find(|(known, _)| *known == scalar)
            .map(|(_, scalar)| *scalar);
        let (data, size) = match (scalar, lanes) {
            (Some(scalar), "") => (Type::Scalar(scalar), scalar.size()),
            (Some(scalar), "2" | "3" | "4" | "8" | "16") => {
                // Three lanes take the room of four.
                let lanes = lanes.parse::<u8>().ok()?.next_power_of_two();
                (
                    Type::Vector(scalar, lanes),
                    scalar.size() * usize::from(lanes),
                )
            }
            _ if name == "void" || name == "sampler_t" => (Type::Unknown, size_of::<usize>()),
            _ => return None,
        };
        Some(Self {
            name: Some(name),
            data,
            size,
            align: size,
        })
    }

    /// Reads a probe's required work-group size.
    pub fn probed([size, align, kind]: [usize; 3]) -> Self {
        let name = kind
            .checked_sub(2)
            .and_then(|index| built_in_names().nth(index));
        let size = size.saturating_sub(1);
        let other = Self {
            name: None,
            data: Type::Struct(size),
            size,
            align,
        };
        name.and_then(|name| Self::built_in(&name)).unwrap_or(other)
    }
}

impl Reported {
    fn is_image(&self) -> bool {
        self.access != cl::CL_KERNEL_ARG_ACCESS_NONE
            && !self.type_name.ends_with('*')
            && (self.address_space == cl::CL_KERNEL_ARG_ADDRESS_GLOBAL
                || self.type_name.contains("image"))
    }

    fn is_pointer(&self) -> bool {
        self.address_space != cl::CL_KERNEL_ARG_ADDRESS_PRIVATE && self.type_name != "sampler_t"
    }

    fn data_name(&self) -> &str {
        self.type_name
            .strip_suffix('*')
            .unwrap_or(&self.type_name)
            .trim()
    }

    /// The type to probe, unless it is built in.
    pub fn question(&self) -> Option<String> {
        if self.is_image() || Layout::built_in(self.data_name()).is_some() {
            return None;
        }
        Some(match self.is_pointer() && !self.type_name.ends_with('*') {
            true => format!("__typeof__(*({})0)", self.type_name),
            false => self.data_name().to_owned(),
        })
    }

    /// `answer` is the probe's, if there was a [`question`](Self::question) and it compiled.
    pub fn param(&self, answer: Option<&Layout>) -> Param {
        let layout = Layout::built_in(self.data_name()).or_else(|| answer.cloned());
        let resolved = layout.as_ref().and_then(|layout| layout.name.as_deref());
        let data = layout.as_ref().map_or(Type::Unknown, |layout| layout.data);
        let (mut size, mut align) = (size_of::<usize>(), size_of::<usize>());
        let mut type_name = resolved.unwrap_or(self.data_name()).to_owned();
        let kind = if self.is_image() {
            let digit = type_name
                .strip_prefix("image")
                .and_then(|rest| rest.get(..1)?.parse().ok());
            let (access, writable) = match self.access {
                cl::CL_KERNEL_ARG_ACCESS_READ_ONLY => ("read_only", false),
                cl::CL_KERNEL_ARG_ACCESS_WRITE_ONLY => ("write_only", true),
                _ => ("read_write", true),
            };
            type_name = format!("{access} {type_name}");
            ParamKind::Image {
                dimensions: digit,
                writable,
            }
        } else if resolved == Some("sampler_t") {
            ParamKind::Sampler
        } else if self.is_pointer() {
            let is_const = self.qualifiers & cl::CL_KERNEL_ARG_TYPE_CONST != 0;
            let pointer = |is_const| ParamKind::Pointer {
                target: data,
                is_const,
            };
            let (prefix, kind) = match self.address_space {
                cl::CL_KERNEL_ARG_ADDRESS_LOCAL => ("local ", ParamKind::Local(data)),
                cl::CL_KERNEL_ARG_ADDRESS_CONSTANT => ("constant ", pointer(true)),
                _ => (if is_const { "const " } else { "" }, pointer(is_const)),
            };
            if resolved.is_some() || self.type_name.ends_with('*') {
                type_name = format!("{prefix}{type_name}*");
            }
            kind
        } else {
            (size, align) = layout
                .as_ref()
                .map_or((0, 1), |layout| (layout.size, layout.align));
            ParamKind::Value(data)
        };
        let name = Some(self.name.clone()).filter(|name| !name.is_empty());
        Param {
            name,
            type_name,
            size,
            align,
            kind,
        }
    }
}

pub(crate) fn probe_name(index: usize) -> String {
    format!("__kiln_probe_{index}")
}

/// What the probes need. It may follow any source.
pub(crate) fn probe_prelude() -> String {
    let mut text = String::new();
    for (scalar, extension) in [("half", "cl_khr_fp16"), ("double", "cl_khr_fp64")] {
        let _ = write!(
            text,
            "#ifdef {extension}\n#pragma OPENCL EXTENSION {extension} : enable\n\
             #define __kiln_{scalar}(T, U) __builtin_types_compatible_p(T, U)\n\
             #else\n#define __kiln_{scalar}(T, U) 0\n#endif\n"
        );
    }
    let mut sum = "1".to_owned();
    for (index, name) in built_in_names().enumerate() {
        let _ = writeln!(text, "#undef {}", name.trim_start_matches("signed "));
        // Scalar `half` can be pointed to without its extension.
        let test = match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
            scalar @ ("half" | "double") if name != "half" => format!("__kiln_{scalar}"),
            _ => "__builtin_types_compatible_p".to_owned(),
        };
        let _ = write!(sum, " + {} * {test}(T, {name})", index + 1);
    }
    text + &format!("#define __kiln_kind(T) ({sum})\n")
}

/// One line, which defines the kernel [`probe_name`].
pub(crate) fn probe(index: usize, question: &str) -> String {
    let name = probe_name(index);
    format!(
        "typedef __typeof__({question}) {name}_t; __kernel __attribute__((reqd_work_group_size(\
         sizeof({name}_t) + 1, __alignof__({name}_t), __kiln_kind({name}_t)))) void {name}(int {name}_n) {{}}\n"
    )
}
