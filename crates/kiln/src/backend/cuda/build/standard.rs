//! Stand-ins for the standard library, which NVRTC lacks and code for nvcc takes for granted.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::LazyLock;

use kiln_source::includes::Tree;
use kiln_source::lex;

use super::host_headers;
use super::toolkit::Toolkit;

const CONSTANTS: &str = include_str!("headers/constants.h");
const STDINT: &str = include_str!("headers/stdint.h");

/// NVRTC has no constants for infinity and NaN, and before 12.3 no `__builtin_bit_cast`.
const FLOAT_FROM_BITS: &str = "#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1203
#define __kiln_float(bits) __builtin_bit_cast(float, bits)
#else
#define __kiln_float(bits) (bits == 0x7f800000 ? 1.0f / 0.0f : -(0.0f / 0.0f))
#endif
";

const MATH: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp \
    exp2 expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log \
    log10 log1p log2 logb lrint lround modf nan nearbyint nextafter pow remainder remquo rint round \
    scalbln scalbn sin sinh sqrt tan tanh tgamma trunc";

/// Other functions and types that NVRTC has built in, though not in `std`.
const OTHERS: &str = "abs labs llabs isfinite isinf isnan signbit size_t ptrdiff_t printf malloc \
    free memcpy memset";

/// Headers whose contents libcu++ has under `cuda::std`.
const FROM_LIBCUXX: &str = "array atomic bit complex concepts functional iterator limits numbers \
    numeric optional ratio span tuple type_traits utility variant";

/// What nvcc or its host compiler has and NVRTC lacks, by the name that shows the need.
const FROM_HOST_COMPILER: [(&str, &str); 4] = [
    ("__extension__", "#define __extension__"),
    ("register", "#define register"),
    ("RAND_MAX", "#define RAND_MAX 2147483647"),
    (
        "cudaGraphSetConditional",
        "extern \"C\" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);",
    ),
];

/// Headers that are needed only by code that has one of these names.
const NAMED_HEADERS: [(&str, &str); 9] = [
    ("algorithm", "min max clamp"),
    ("array", "array"),
    ("atomic", "atomic atomic_ref atomic_flag memory_order"),
    ("complex", "complex"),
    ("limits", "numeric_limits"),
    ("optional", "optional nullopt"),
    ("span", "span"),
    (
        "tuple",
        "tuple make_tuple tie apply tuple_size tuple_element",
    ),
    ("variant", "variant"),
];

/// Where libcu++ 3 and 2 declare `int64_t`.
const LIBCUXX_INTEGERS: [&str; 3] = [
    "cuda/std/cstdint",
    "cccl/cuda/std/cstdint",
    "cuda/std/__cuda/cstdint_prelude.h",
];

const LIBCUXX_SEQUENCE: &str = "cuda/std/__utility/integer_sequence.h";

/// Headers whose device side is built in, or that only host code needs.
const BUILT_IN: &str = "assert.h cassert ctype.h cctype errno.h initializer_list new stdarg.h \
    stdbool.h time.h ctime unistd.h sys/time.h chrono fstream iomanip iostream map memory random \
    sstream stdexcept string vector cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h \
    device_functions.h math_functions.h";

/// Types that nvcc's own includes bring along.
const FREE_TYPES: [(&str, &str); 14] = [
    ("int8_t", "signed char"),
    ("uint8_t", "unsigned char"),
    ("int16_t", "short"),
    ("uint16_t", "unsigned short"),
    ("int32_t", "int"),
    ("uint32_t", "unsigned int"),
    ("int64_t", "long long"),
    ("uint64_t", "unsigned long long"),
    ("intptr_t", "long long"),
    ("uintptr_t", "unsigned long long"),
    ("ssize_t", "ptrdiff_t"),
    ("ushort", "unsigned short"),
    ("uint", "unsigned int"),
    ("ulong", "unsigned long"),
];

/// Functions that are one instruction each, and that NVRTC declares only for relocatable code.
const FREE_FUNCTIONS: [(&str, &str); 2] = [
    ("cudaGridDependencySynchronize", "griddepcontrol.wait"),
    (
        "cudaTriggerProgrammaticLaunchCompletion",
        "griddepcontrol.launch_dependents",
    ),
];

const MIN_MAX: &str = "#pragma once
namespace std {
template<class _Ty> __device__ constexpr const _Ty& min(const _Ty& __a, const _Ty& __b) { return __b < __a ? __b : __a; }
template<class _Ty> __device__ constexpr const _Ty& max(const _Ty& __a, const _Ty& __b) { return __a < __b ? __b : __a; }
template<class _Ty> __device__ constexpr const _Ty& clamp(const _Ty& __v, const _Ty& __l, const _Ty& __h) { return __v < __l ? __l : __h < __v ? __h : __v; }
#if __cplusplus >= 201402L
template<class _Ty> __device__ constexpr _Ty min(initializer_list<_Ty> __l) { _Ty __m = *__l.begin(); for (const _Ty& __v : __l) __m = min(__m, __v); return __m; }
template<class _Ty> __device__ constexpr _Ty max(initializer_list<_Ty> __l) { _Ty __m = *__l.begin(); for (const _Ty& __v : __l) __m = max(__m, __v); return __m; }
#endif
}
";

/// Each stand-in's name and text. NVRTC prefers them to files.
pub(super) static HEADERS: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let mut functions = "#pragma once\nnamespace std {\n".to_owned();
    functions.extend(
        MATH.split(' ')
            .map(|name| format!("using ::{name}; using ::{name}f;\n")),
    );
    functions.extend(OTHERS.split(' ').map(|name| format!("using ::{name};\n")));
    functions += "typedef decltype(nullptr) nullptr_t;\n}\n";

    let mut headers = vec![
        ("stdint.h", STDINT.to_owned()),
        ("cmath", functions),
        ("algorithm", MIN_MAX.to_owned()),
    ];
    let mut add = |names: &'static str, text: &dyn Fn(&str) -> String| {
        headers.extend(names.split(' ').map(|name| (name, text(name))));
    };
    add("cstdint inttypes.h cinttypes sys/types.h", &|_| {
        "#include <stdint.h>\n".to_owned()
    });
    add("cstddef cstdlib cstdio cstring", &|_| {
        "#include <cmath>\n".to_owned()
    });
    // Their macros come with the prelude.
    add(
        "math.h stddef.h stdlib.h stdio.h string.h limits.h climits float.h cfloat",
        &|_| String::new(),
    );
    add(BUILT_IN, &|_| String::new());
    add(FROM_LIBCUXX, &|name| {
        format!("#include <cuda/std/{name}>\nnamespace std {{ using namespace ::cuda::std; }}\n")
    });
    headers
});

/// The texts that the stand-ins are made from. A cache key holds these, so a hit need not make them.
pub(super) const FINGERPRINT: [&str; 8] = [
    host_headers::TORCH_TYPES,
    CONSTANTS,
    STDINT,
    MATH,
    OTHERS,
    FROM_LIBCUXX,
    BUILT_IN,
    MIN_MAX,
];

/// Whether kiln has a stand-in for the header `<name>`.
pub(super) fn has_stand_in(name: &str) -> bool {
    HEADERS.iter().any(|(own, _)| *own == name)
}

/// What a source is given of the standard library.
pub(super) struct Library {
    /// Goes ahead of the source.
    pub prelude: String,
    /// Names and texts of more headers. They win over [`HEADERS`] and the toolkit's.
    pub headers: Vec<(String, String)>,
}

impl Library {
    /// For a source that is compiled as it is written. It goes by all the text of its files.
    pub fn for_files(tree: &Tree, defines: &str) -> Self {
        let texts = tree.files.iter().map(|file| &*file.text.content);
        let tokens = texts.chain([defines]).flat_map(lex::tokens);
        Self {
            prelude: prelude(tokens.map(|token| token.text)),
            headers: Vec::new(),
        }
    }

    /// For the `tokens` of pruned code, which may rely on whatever nvcc's headers include.
    ///
    /// With `has_long`, `int64_t` is `long` as in glibc, so that kernels get nvcc's symbols.
    /// `exists` says whether the compiler has a header.
    pub fn for_code<'a, T: Iterator<Item = &'a str>>(
        tokens: impl Fn() -> T,
        has_long: bool,
        toolkit: &Toolkit,
        exists: &dyn Fn(&str) -> bool,
    ) -> Self {
        let (mut used, mut of_std, mut before) = (HashSet::new(), HashSet::new(), ["", "", ""]);
        let (mut opens_std, mut has_sequence_get) = (false, false);
        for token in tokens() {
            used.insert(token);
            opens_std |= before[1..] == ["using", "namespace"] && token == "std";
            has_sequence_get |= before == ["get", "(", "integer_sequence"] && token == "<";
            if before[1..] == ["std", "::"] && before[0] != "::" {
                of_std.insert(token);
            }
            before = [before[1], before[2], token];
        }
        let is_from_c = |name: &str| {
            let is_listed = |name: &str| {
                MATH.split(' ')
                    .chain(OTHERS.split(' '))
                    .any(|own| own == name)
            };
            is_listed(name)
                || is_listed(name.trim_end_matches('f'))
                || FREE_TYPES.iter().any(|(own, _)| *own == name)
        };
        let is_trait = |name: &&str| {
            ["is_", "enable_if", "conditional", "remove_"]
                .iter()
                .any(|start| name.starts_with(start))
        };
        let uses = |name: &str| of_std.contains(name) || (opens_std && used.contains(name));
        let is_elsewhere = |name: &str| {
            NAMED_HEADERS
                .iter()
                .any(|(_, names)| names.split(' ').any(|own| own == name))
        };
        let uses_others = of_std
            .iter()
            .any(|name| !is_from_c(name) && !is_elsewhere(name))
            || (opens_std && (used.iter().any(is_trait) || ["swap", "pair"].into_iter().any(uses)));

        let mut library = Self {
            prelude: prelude(tokens()),
            headers: vec![(
                "kiln/torch.h".to_owned(),
                host_headers::TORCH_TYPES.to_owned(),
            )],
        };
        if has_long {
            library.prelude = library.prelude.replace("long long ", "long ");
            library.headers.push((
                "stdint.h".to_owned(),
                STDINT.replace("long long", "long").replace("LL", "L"),
            ));
            for name in LIBCUXX_INTEGERS {
                let text = toolkit
                    .read(name)
                    .filter(|text| text.contains("signed long long") && exists(name));
                library.headers.extend(text.map(|text| {
                    (
                        name.to_owned(),
                        text.replace("signed long long", "signed long"),
                    )
                }));
            }
        }
        // CuTe declares its own `get` for an `integer_sequence`, which under NVRTC is libcu++'s type.
        // A newer libcu++ has one too, and every call would be ambiguous.
        if has_sequence_get
            && exists(LIBCUXX_SEQUENCE)
            && let Some(text) = toolkit.read(LIBCUXX_SEQUENCE)
        {
            let text = text.replace(" get(integer_sequence<", " __kiln_get(integer_sequence<");
            library.headers.push((LIBCUXX_SEQUENCE.to_owned(), text));
        }
        let mut limits = STDINT
            .lines()
            .filter_map(|line| line.strip_prefix("#define ")?.split([' ', '(']).next());
        if limits.any(|name| used.contains(name)) || FREE_TYPES.iter().any(|(name, _)| uses(name)) {
            library.prelude += "#include <stdint.h>\n";
        }
        for (_, text) in FROM_HOST_COMPILER
            .iter()
            .filter(|(name, _)| used.contains(name))
        {
            library.prelude.extend([text, "\n"]);
        }
        // libcu++ takes seconds to compile, so each of its headers is read only if it is needed.
        for header in FROM_LIBCUXX.split(' ').chain(["algorithm"]) {
            let names = NAMED_HEADERS.iter().find(|(own, _)| *own == header);
            let is_needed = names.map_or(uses_others, |(_, names)| names.split(' ').any(uses));
            let is_implied = names.is_some() || matches!(header, "type_traits" | "utility");
            // Older releases of CUB include these themselves.
            let is_for_cub = used.contains("cub")
                && matches!(header, "iterator" | "limits" | "type_traits" | "utility");
            if !is_needed && !is_for_cub {
                library.headers.push((header.to_owned(), String::new()));
            } else if is_needed
                && is_implied
                && (header == "algorithm"
                    || (exists(&format!("cuda/std/{header}")) && exists(header)))
            {
                library.prelude += &format!("#include <{header}>\n");
            }
        }
        library
    }
}

/// What the tokens use and nvcc would have given them for free.
///
/// Code that was written for NVRTC often declares these names itself, and is then left alone.
fn prelude<'a>(tokens: impl Iterator<Item = &'a str>) -> String {
    let (mut used, mut declared) = (HashSet::new(), HashSet::new());
    let mut uses_std = false;
    let mut before = ["", ""];
    for token in tokens {
        uses_std |= before[1] == "std" && token == "::";
        if lex::is_identifier(token) {
            used.insert(token);
        }
        let is_type = FREE_TYPES.iter().any(|(name, _)| *name == before[1]);
        let is_declaration = token == "="
            || (is_type && matches!(token, ";" | ",") && lex::is_identifier(before[0]));
        if is_declaration || before[0] == "define" || (is_type && before[0] == "::" && token == ";")
        {
            declared.insert((before[1], before[0] == "define"));
        }
        before = [before[1], token];
    }
    let mut prelude = FLOAT_FROM_BITS.to_owned();
    for (name, meaning) in FREE_TYPES {
        if used.contains(name)
            && !declared.contains(&(name, false))
            && !declared.contains(&(name, true))
        {
            let _ = writeln!(prelude, "typedef {meaning} {name};");
        }
    }
    for (name, instruction) in FREE_FUNCTIONS
        .iter()
        .filter(|(name, _)| used.contains(name))
    {
        // As a template, it gives way to the real function where a header declares that.
        let body = format!("asm volatile(\"{instruction};\" ::: \"memory\");");
        let _ = writeln!(
            prelude,
            "template<class = void> __device__ inline void {name}() {{ {body} }}"
        );
    }
    for line in CONSTANTS.lines() {
        let name = line.split([' ', '(']).nth(1).unwrap_or_default();
        // A source's own `#define` may be one that a condition skips.
        if !declared.contains(&(name, false)) {
            let _ = writeln!(prelude, "#ifndef {name}\n{line}\n#endif");
        }
    }
    if uses_std {
        prelude += "#include <cmath>\n";
    }
    prelude
}

/// Whether a warning only says that the source, or a header, redefines one of the prelude's macros.
pub(super) fn is_redefinition(message: &str) -> bool {
    let name = message
        .strip_prefix("incompatible redefinition of macro \"")
        .and_then(|rest| rest.split('"').next());
    name.is_some_and(|name| {
        let mut lines = CONSTANTS.lines().chain(STDINT.lines());
        lines.any(|line| line.split([' ', '(']).nth(1) == Some(name))
    })
}
