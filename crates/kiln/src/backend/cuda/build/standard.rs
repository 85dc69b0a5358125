//! Stand-ins for the standard library, which NVRTC lacks and code for nvcc takes for granted.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::LazyLock;

use kiln_source::includes::Tree;
use kiln_source::lex;

const CONSTANTS: &str = include_str!("headers/constants.h");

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
        ("stdint.h", include_str!("headers/stdint.h").to_owned()),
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
pub(super) const FINGERPRINT: [&str; 7] = [
    CONSTANTS,
    include_str!("headers/stdint.h"),
    MATH,
    OTHERS,
    FROM_LIBCUXX,
    BUILT_IN,
    MIN_MAX,
];

/// What the source uses and nvcc would have given it for free.
///
/// Code that was written for NVRTC often declares these names itself, and is then left alone.
pub(super) fn prelude(tree: &Tree, defines: &str) -> String {
    let (mut used, mut declared) = (HashSet::new(), HashSet::new());
    let mut uses_std = false;
    let texts = tree.files.iter().map(|file| &*file.text.content);
    for text in texts.chain([defines]) {
        let mut before = ["", ""];
        for token in lex::tokens(text).map(|token| token.text) {
            uses_std |= before[1] == "std" && token == "::";
            if lex::is_identifier(token) {
                used.insert(token);
            }
            let is_type = FREE_TYPES.iter().any(|(name, _)| *name == before[1]);
            let is_declaration = token == "="
                || (is_type && matches!(token, ";" | ",") && lex::is_identifier(before[0]));
            if is_declaration
                || before[0] == "define"
                || (is_type && before[0] == "::" && token == ";")
            {
                declared.insert((before[1], before[0] == "define"));
            }
            before = [before[1], token];
        }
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
        let mut lines = CONSTANTS.lines().chain(FINGERPRINT[1].lines());
        lines.any(|line| line.split([' ', '(']).nth(1) == Some(name))
    })
}
