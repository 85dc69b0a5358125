//! Parameter types from mangled C++ names.
//!
//! NVRTC tells no types, but it gives the mangled name of any kernel that a name expression asks
//! for. [`PROBE`] declares a kernel template whose arguments spell out another kernel's parameters,
//! with their sizes. It has no definition, so it adds nothing to the binary.

use crate::format::signature::{Param, ParamKind, Scalar, Type};

/// Appended to the source. Every name is reserved, so that no user's macro rewrites one.
pub(crate) const PROBE: &str = "\
template<class _Ty, class = void> struct __kiln_size { enum { __n = 0 }; };
template<class _Ty> struct __kiln_size<_Ty, decltype(void(sizeof(_Ty)))> { enum { __n = sizeof(_Ty) }; };
template<class _Ty, bool = __is_enum(_Ty)> struct __kiln_plain { typedef _Ty __t; };
template<class _Ty> struct __kiln_plain<_Ty, true> { typedef __underlying_type(_Ty) __t; };
template<class _Ty> struct __kiln_bare : __kiln_plain<_Ty> { enum { __c = 0 }; };
template<class _Ty> struct __kiln_bare<const _Ty> : __kiln_bare<_Ty> { enum { __c = 1 }; };
template<class _Ty> struct __kiln_bare<volatile _Ty> : __kiln_bare<_Ty> {};
template<class _Ty> struct __kiln_bare<const volatile _Ty> : __kiln_bare<const _Ty> {};
template<class _Ty> struct __kiln_item : __kiln_bare<_Ty> {};
template<class _Ty, size_t _Len> struct __kiln_item<_Ty[_Len]> : __kiln_item<_Ty> {};
template<class _Ty> struct __kiln_data : __kiln_bare<_Ty> { enum { __p = 0 }; };
template<class _Ty> struct __kiln_data<_Ty*> : __kiln_item<_Ty> { enum { __p = 1 }; };
template<class, class, int...> struct __kiln_p;
template<class...> struct __kiln_l;
template<class> struct __kiln_of;
template<class... _Ts> struct __kiln_of<void(*)(_Ts...)> {
  typedef __kiln_l<__kiln_p<_Ts, typename __kiln_data<_Ts>::__t, sizeof(_Ts), alignof(_Ts),
    __kiln_size<typename __kiln_data<_Ts>::__t>::__n, __kiln_data<_Ts>::__p, __kiln_data<_Ts>::__c>...> __t;
};
template<class... _Ts> __device__ auto __kiln_type(void(*)(_Ts...)) -> void(*)(_Ts...);
template<class> __global__ void __kiln_tell();
";

/// The name expression that tells the parameters of the kernel `name`.
pub(crate) fn probe_kernel(name: &str) -> String {
    format!("&__kiln_tell<__kiln_of<decltype(__kiln_type(&{name}))>::__t>")
}

/// The name expression that tells of `types` as if they were a kernel's parameters.
pub(crate) fn probe_types(types: &str) -> String {
    format!("&__kiln_tell<__kiln_of<void(*)({types})>::__t>")
}

/// Reads the lowered name of a probe.
pub(crate) fn read_probe(lowered: &str) -> Option<Vec<Param>> {
    let text = demangle(lowered)?;
    let list = text
        .strip_prefix("void __kiln_tell<")?
        .strip_suffix(">()")?;
    let read = |item: &str| {
        let [spelled, data, numbers @ ..] = &arguments(item)?[..] else {
            return None;
        };
        let numbers: Option<Vec<usize>> =
            numbers.iter().map(|number| number.parse().ok()).collect();
        let [size, align, data_size, is_pointer, is_const] = numbers?[..] else {
            return None;
        };
        let target = match named_type(data, data_size) {
            Some(known) => known,
            None if data_size == 0 => Type::Unknown,
            None => Type::Struct(data_size),
        };
        let kind = match is_pointer {
            0 => ParamKind::Value(target),
            _ => ParamKind::Pointer {
                target,
                is_const: is_const == 1,
            },
        };
        Some(Param {
            name: None,
            type_name: const_first(spelled),
            size,
            align,
            kind,
        })
    };
    arguments(list)?.into_iter().map(read).collect()
}

pub(crate) fn demangle(symbol: &str) -> Option<String> {
    Some(kiln_source::demangle(symbol)?.replace("(anonymous namespace)::", ""))
}

/// A C++ function, as its symbol describes it.
pub(crate) struct Function {
    /// With namespaces and template arguments.
    pub name: String,
    /// The text between the brackets.
    pub params: String,
}

impl Function {
    pub fn of(symbol: &str) -> Option<Self> {
        let text = demangle(symbol)?;
        let text = text
            .strip_prefix("void ")
            .unwrap_or(&text)
            .strip_suffix(')')?;
        let mut depth = 0;
        let open = text.rfind(|c| {
            depth += i32::from(c == ')') - i32::from(c == '(');
            depth < 0
        })?;
        Some(Self {
            name: text[..open].to_owned(),
            params: text[open + 1..].to_owned(),
        })
    }

    /// Adds types to parameters of which only the sizes are known. A name does not tell an enum
    /// from a struct, or a struct's size: those stay unknown.
    pub fn refine(&self, sized: &[Param]) -> Option<Vec<Param>> {
        let spelled = split_commas(&self.params);
        let refine = |(spelled, param): (&str, &Param)| {
            let kind = match spelled.strip_suffix('*') {
                Some(target) => ParamKind::Pointer {
                    target: named_type(target.trim_end_matches(" const"), 0)
                        .unwrap_or(Type::Unknown),
                    is_const: target.ends_with(" const"),
                },
                None => ParamKind::Value(named_type(spelled, param.size).unwrap_or(Type::Unknown)),
            };
            Param {
                type_name: const_first(spelled),
                kind,
                ..param.clone()
            }
        };
        // The driver copies as many bytes as the code says, and a buffer gives eight.
        let fits = |(spelled, param): (&&str, &Param)| !spelled.ends_with('*') || param.size == 8;
        (spelled.len() == sized.len() && spelled.iter().zip(sized).all(fits))
            .then(|| spelled.into_iter().zip(sized).map(refine).collect())
    }
}

/// The arguments in `name<a, b>`.
fn arguments(text: &str) -> Option<Vec<&str>> {
    Some(split_commas(
        text.split_once('<')?.1.trim_end().strip_suffix('>')?,
    ))
}

fn split_commas(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = list.split(|c| {
        depth += i32::from("<([".contains(c)) - i32::from(">)]".contains(c));
        c == ',' && depth == 0
    });
    parts
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect()
}

/// `const float*` for the demangler's `float const*`.
fn const_first(spelled: &str) -> String {
    let stars = spelled.trim_end_matches('*');
    match stars.strip_suffix(" const") {
        Some(base) if !base.ends_with('*') => format!("const {base}{}", &spelled[stars.len()..]),
        _ => spelled.to_owned(),
    }
}

/// A number or vector type by its name. `size` may be 0, for unknown.
fn named_type(name: &str, size: usize) -> Option<Type> {
    // `long` follows the host's compiler, and has 4 bytes on Windows.
    let scalar = |name: &str, size: usize| {
        let is_short = size == 4 || (size == 0 && cfg!(windows));
        Some(match name {
            "bool" => Scalar::Bool,
            "char" | "signed char" => Scalar::I8,
            "unsigned char" | "uchar" => Scalar::U8,
            "short" => Scalar::I16,
            "unsigned short" | "ushort" | "char16_t" => Scalar::U16,
            "int" => Scalar::I32,
            "unsigned int" | "uint" | "char32_t" => Scalar::U32,
            "long" if is_short => Scalar::I32,
            "unsigned long" | "ulong" if is_short => Scalar::U32,
            "long" | "long long" | "longlong" => Scalar::I64,
            "unsigned long" | "ulong" | "unsigned long long" | "ulonglong" => Scalar::U64,
            "__half" | "_Float16" => Scalar::F16,
            "__nv_bfloat16" => Scalar::Bf16,
            "float" => Scalar::F32,
            "double" => Scalar::F64,
            _ => return None,
        })
    };
    if name.ends_with('*') {
        return Some(Type::Scalar(Scalar::U64));
    }
    if let Some(scalar) = scalar(name, size) {
        // A user's struct may have a name such as `uint`.
        return (size == 0 || size == scalar.size()).then_some(Type::Scalar(scalar));
    }
    let name = name.trim_end_matches("_16a").trim_end_matches("_32a");
    let lanes = name
        .bytes()
        .last()?
        .checked_sub(b'0')
        .filter(|lanes| (1..=4).contains(lanes))?;
    let lane = scalar(&name[..name.len() - 1], size / usize::from(lanes))?;
    let fits = size == 0 || size == lane.size() * usize::from(lanes);
    fits.then_some(if lanes == 1 {
        Type::Scalar(lane)
    } else {
        Type::Vector(lane, lanes)
    })
}
