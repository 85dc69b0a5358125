//! Files as people save them, their headers, and what compilers say about them.

use kiln::ErrorKind::{Build, InvalidInput, Io, NotFound, Unsupported};
use kiln::build::{BinaryType, BuildInfo, BuildStatus, Diagnostic, Severity};
use kiln::prelude::*;
use kiln::sys::opencl::ProgramBuildInfo;
use kiln_testkit::Outcome;

use super::{Folder, answer, answering, case, either, extension, for_sm_90, uncached};
use crate::support::refused;

kiln_testkit::tests! {
    every_device:
        saxpy_gives_one_result_however_it_was_saved,
        a_misspelt_kernel_gets_a_suggestion,
        the_other_language_is_refused_by_name,
        a_header_that_a_macro_names_is_found_at_each_visit;
    opencl:
        includes_resolve_as_in_c,
        diagnostics_name_the_users_own_files,
        bad_includes_are_clear_errors,
        error_on_line_4_has_one_error_on_line_4,
        all_four_queries_answer_after_success_and_failure;
    nvrtc:
        nvrtc_resolves_includes_as_in_c,
        nvrtc_diagnostics_name_the_users_own_files,
        nvrtc_explains_bad_includes,
        nvrtc_follows_headers_that_macros_name,
        the_working_folder_is_not_searched,
        what_nvcc_gives_for_free_is_there,
        code_that_declares_those_names_itself_builds_too,
        cudas_own_headers_are_found,
        host_code_is_left_out;
    host: files_that_are_not_source_are_refused_by_name
}

/// Builds a file in one compiler's language, and gives its warnings.
type Compile<'a> = &'a dyn Fn(&Source, &BuildOptions) -> kiln::Result<Vec<Diagnostic>>;

fn with_nvrtc(source: &Source, options: &BuildOptions) -> kiln::Result<Vec<Diagnostic>> {
    Ok(source
        .compile("compute_90".parse()?, options)?
        .diagnostics()
        .to_vec())
}

fn with(device: &Device) -> impl Fn(&Source, &BuildOptions) -> kiln::Result<Vec<Diagnostic>> {
    |source, options| Ok(device.build(source, options)?.diagnostics().to_vec())
}

fn saxpy_gives_one_result_however_it_was_saved(device: &Device) -> Outcome {
    let text = match device.backend() {
        Backend::Cuda => case!("saxpy.cu"),
        _ => case!("saxpy.cl"),
    };
    let utf_16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let variants: [Vec<u8>; 7] = [
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        format!("// old Mac\n{text}").replace('\n', "\r").into(),
        utf_16(u16::to_le_bytes),
        utf_16(u16::to_be_bytes),
        [b"// caf\xe9\n", text.as_bytes()].concat(),
        format!("{text}// no last line end").into(),
    ];
    let (folder, stream) = (Folder::new(), device.stream()?);
    let x = stream.upload(&[1.0f32, 2.0])?;
    for bytes in variants {
        let source = folder.source(
            &format!("my saxpy.{}", extension(device).to_uppercase()),
            bytes,
        )?;
        let saxpy = device.build(&source, &uncached())?.kernel("saxpy")?;
        let mut y = stream.filled(2, 1.0f32)?;
        // SAFETY: the kernel touches two elements.
        unsafe { stream.launch(&saxpy, Dims::covering(2), (2.0f32, &x, &mut y, 2))? };
        assert_eq!(stream.download(&y)?, [3.0, 5.0]);
    }
    Ok(())
}

fn files_that_are_not_source_are_refused_by_name() -> Outcome {
    let folder = Folder::new();
    refused(
        folder.source("a.cu", "int a;\nint b;\0"),
        InvalidInput,
        &["a.cu", "NUL", "line 2"],
    );
    refused(
        folder.source("b.cl", b"\x7fELF\x02\x01\x01\0\0\0"),
        InvalidInput,
        &["b.cl", "binary file"],
    );
    refused(
        folder.source("c.ptx", "hello"),
        InvalidInput,
        &["c.ptx", "not PTX"],
    );
    refused(Source::file(folder.path("none.cu")), Io, &["none.cu"]);
    refused(Source::file(folder.path("")), Io, &["cannot read"]);
    let huge = folder.write("huge.cu", "");
    std::fs::File::create(&huge)?.set_len(1 << 32)?;
    refused(Source::file(huge), InvalidInput, &["64 MiB"]);
    refused(for_sm_90("\n\n\0", &uncached()), InvalidInput, &["line 3"]);
    Ok(())
}

fn a_misspelt_kernel_gets_a_suggestion(device: &Device) -> Outcome {
    let module = device.build(&either(&answering(device, "1")), &uncached())?;
    refused(
        module.kernel("anwser"),
        NotFound,
        &["no kernel `anwser` in test.c", "did you mean `answer`?"],
    );
    refused(module.kernel("jacobi"), NotFound, &["it has `answer`"]);
    Ok(())
}

fn the_other_language_is_refused_by_name(device: &Device) -> Outcome {
    let (source, language) = match device.backend() {
        Backend::Cuda => (Source::opencl("other", ""), "other is OpenCL code"),
        _ => (Source::cuda("other", ""), "other is CUDA code"),
    };
    refused(
        device.build(&source, &uncached()),
        Unsupported,
        &[language, &device.info().id()],
    );
    Ok(())
}

fn check_includes(extension: &str, compile: Compile) -> Outcome {
    let folder = Folder::new();
    folder.write("src/value.h", "#define NEAR 1\n");
    folder.write("my headers/value.h", "#define FAR 2\n");
    folder.write(
        "my headers/sub/outer.h",
        "\u{feff}#include \"value.h\"\r\n#include \"../once.h\"",
    );
    folder.write("my headers/sub/value.h", "#define SIBLING 3\n");
    folder.write(
        "my headers/once.h",
        "#pragma once\n#include \"sub/../once.h\"\nenum { once };\n",
    );
    folder.write("my headers/next.h", "#include_next <next.h>\n");
    folder.write("more/next.h", "#define NEXT 4\n");
    folder.write("src/binary.h", "\0");
    let source = folder.source(
        &format!("src/main.{extension}"),
        "#include \"value.h\" // near\n  # include <value.h>\n#include \"sub\\outer.h\"\n#include <once.h>\n\
         #include <next.h>\n/*\n#include \"commented.h\" */\n\
         #if 0\n#include \"absent.h\"\n#include \"binary.h\"\n#endif\n\
         #if !__has_include(\"value.h\") || __has_include(<absent.h>) || NEAR + FAR + SIBLING + NEXT != 10\n\
         #error wrong headers\n#endif\n",
    )?;
    let options = uncached().include_dir(folder.path("my headers"));
    let more = format!("-I {}", folder.path("more").display());
    let options = options
        .flag(Backend::Cuda, &more)
        .flag(Backend::OpenCl, &more);
    assert_eq!(compile(&source, &options)?, []);
    assert!(
        source
            .headers(&options)?
            .contains(&folder.path("more/next.h"))
    );
    Ok(())
}

fn includes_resolve_as_in_c(device: &Device) -> Outcome {
    check_includes("cl", &with(device))
}

fn nvrtc_resolves_includes_as_in_c() -> Outcome {
    check_includes("cu", &with_nvrtc)
}

/// Includes `one.h`, `two.h` and then `-D LAST` through macros, and so defines `SUM` as 321.
fn named_by_macros(folder: &Folder) -> (&'static str, BuildOptions) {
    folder.write(
        "one.h",
        "#define ONE 1\n#undef NAME\n#define NAME QUOTE(two.h)\n",
    );
    folder.write("two.h", "#define TWO 20\n");
    folder.write("named.h", "#include NAME\n");
    let last = folder.write("elsewhere/last one.h", "#define SUM (ONE + TWO + 300)\n");
    let text = "#define QUOTE(x) #x\n#ifdef __NEVER__\n#define NAME \"two.h\"\n#else\n#define NAME <one.h>\n#endif\n\
                #include \"named.h\"\n#include \"named.h\"\n#include LAST\n";
    (
        text,
        uncached()
            .include_dir(folder.path(""))
            .define("LAST", format!("\"{}\"", last.display())),
    )
}

fn a_header_that_a_macro_names_is_found_at_each_visit(device: &Device) -> Outcome {
    let folder = Folder::new();
    let (text, options) = named_by_macros(&folder);
    let source = either(&(text.to_owned() + &answering(device, "SUM")));
    let module = device.build(&source, &options.flag(Backend::OpenCl, "-w"))?;
    assert_eq!((answer(&module)?, module.diagnostics()), (321, &[][..]));
    Ok(())
}

fn nvrtc_follows_headers_that_macros_name() -> Outcome {
    let folder = Folder::new();
    let (text, options) = named_by_macros(&folder);
    let binary = for_sm_90(&format!("{text}static_assert(SUM == 321, \"\");"), &options)?;
    assert_eq!((binary.headers().len(), binary.diagnostics()), (4, &[][..]));
    refused(
        for_sm_90("\n#define H \"gone.h\"\n#include H", &options),
        Build,
        &["test.cu:3", "`gone.h` was not found"],
    );
    Ok(())
}

fn the_working_folder_is_not_searched() -> Outcome {
    kiln_testkit::isolated(|| {
        let folder = Folder::new();
        folder.write("cuda_fp16.h", "#error the working folder was searched");
        folder.write("stray.h", "");
        std::env::set_current_dir(folder.path(""))?;
        for_sm_90("#include \"cuda_fp16.h\"", &uncached())?;
        refused(
            for_sm_90("#include \"stray.h\"", &uncached()),
            Build,
            &["`stray.h` was not found"],
        );
        Ok(())
    })
}

fn check_diagnostics(extension: &str, compile: Compile, has_columns: bool) -> Outcome {
    let folder = Folder::new();
    let broken = "\t/* é */ enum { size = missing };";
    let header = folder.write(
        "ïnc (1)/h.h",
        format!("#warning mind this\n#ifdef BREAK\n{broken}\n#endif\n"),
    );
    let source = folder.source(&format!("main.{extension}"), "\n#include \"ïnc (1)/h.h\"\n")?;
    let place = |found: &Diagnostic| (found.severity, found.file.clone(), found.line);
    let header = Some(header.display().to_string());

    let warnings = compile(&source, &uncached())?;
    assert_eq!(
        Vec::from_iter(warnings.iter().map(place)),
        [(Severity::Warning, header.clone(), Some(1))]
    );
    assert!(warnings[0].message.contains("mind this"));

    let error = compile(&source, &uncached().define("BREAK", 1)).expect_err("it is broken");
    let found = error
        .diagnostics()
        .iter()
        .find(|found| found.severity == Severity::Error)
        .ok_or("no error")?;
    assert_eq!(
        (place(found), found.column),
        (
            (Severity::Error, header, Some(3)),
            has_columns.then_some(24)
        ),
        "{error}"
    );
    assert_eq!(found.source_line.as_deref(), Some(broken));
    assert!(
        error.to_string().contains(if has_columns {
            "h.h:3:24: error: "
        } else {
            "h.h:3: error: "
        }) && found.message.contains("missing"),
        "{error}"
    );
    Ok(())
}

fn diagnostics_name_the_users_own_files(device: &Device) -> Outcome {
    check_diagnostics("cl", &with(device), true)
}

fn nvrtc_diagnostics_name_the_users_own_files() -> Outcome {
    let has_columns = super::nvrtc_version().0 >= 12;
    let error = for_sm_90("__global__ void k() {\n", &uncached()).expect_err("a brace is missing");
    assert_eq!(
        error.to_string(),
        "test.cu did not compile:\nerror: expected a \"}\" at the end of the source"
    );
    refused(
        for_sm_90("__global__ void k() { asm(\"nonsense;\"); }", &uncached()),
        Build,
        &["nonsense"],
    );
    refused(
        for_sm_90("__device__ int\u{a0}x;", &uncached()),
        Build,
        // NVRTC 11 tells no columns.
        if has_columns {
            &["test.cu:1:15", "U+00A0"]
        } else {
            &["test.cu:1"]
        },
    );
    // With these, NVRTC takes the kernel for a host function.
    let pasted = "// a\u{a0}comment\nextern\u{a0} \"C\"\u{a0} __global__\u{a0} void\u{a0} k(float\u{a0} a) {}";
    let binary = for_sm_90(pasted, &uncached())?;
    let [warning] = binary.diagnostics() else {
        panic!("{:?}", binary.diagnostics());
    };
    assert_eq!((warning.line, warning.column), (Some(2), Some(7)));
    assert!(warning.message.contains("U+00A0"), "{warning:?}");
    check_diagnostics("cu", &with_nvrtc, has_columns)
}

fn check_bad_includes(extension: &str, compile: Compile) -> Outcome {
    let folder = Folder::new();
    let including = |header: &str| {
        compile(
            &folder.source(
                &format!("main.{extension}"),
                format!("\n#include \"{header}\"\n"),
            )?,
            &uncached(),
        )
    };
    folder.write("a.h", "#include \"b.h\"\n");
    folder.write("b.h", "#include \"a.h\"\n");
    folder.write("Case.h", "");
    folder.write("binary.h", "\n\0");
    for depth in 0..130 {
        folder.write(
            &format!("{depth}.h"),
            format!("#include \"{}.h\"\n", depth + 1),
        );
    }
    refused(
        including("a.h"),
        Build,
        &["include cycle", "a.h includes", "b.h includes"],
    );
    refused(
        including("gone.h"),
        Build,
        &[
            &format!("main.{extension}:2"),
            "`gone.h` was not found",
            "-I",
        ],
    );
    refused(
        including("case.h"),
        Build,
        &["`Case.h` differs only in letter case"],
    );
    refused(
        including("binary.h"),
        Build,
        &["binary.h has a NUL byte on line 2"],
    );
    refused(including("0.h"), Build, &["more than 128 deep"]);
    Ok(())
}

fn bad_includes_are_clear_errors(device: &Device) -> Outcome {
    check_bad_includes("cl", &with(device))
}

fn nvrtc_explains_bad_includes() -> Outcome {
    check_bad_includes("cu", &with_nvrtc)
}

fn error_on_line_4_has_one_error_on_line_4(device: &Device) -> Outcome {
    let source = Source::opencl("error_on_line_4.cl", case!("error_on_line_4.cl"));
    let error = device
        .build(&source, &uncached())
        .expect_err("it is broken");
    let found: Vec<_> = error
        .diagnostics()
        .iter()
        .filter(|found| found.severity != Severity::Note)
        .map(|found| (found.severity, found.file.as_deref(), found.line))
        .collect();
    assert_eq!(
        found,
        [(Severity::Error, Some("error_on_line_4.cl"), Some(4))],
        "{error}"
    );
    Ok(())
}

fn all_four_queries_answer_after_success_and_failure(device: &Device) -> Outcome {
    use ProgramBuildInfo as Query;
    let options = uncached().fast_math(true);
    let module = device.build(&either(&answering(device, "1")), &options)?;
    let error = device
        .build(&either(&answering(device, "missing")), &options)
        .expect_err("it is broken");
    let (good, bad) = (module.report(), error.report().ok_or("no report")?);
    assert_eq!(
        good.query(Query::BuildStatus),
        Some(&BuildInfo::Status(BuildStatus::Success))
    );
    assert_eq!(
        bad.query(Query::BuildStatus),
        Some(&BuildInfo::Status(BuildStatus::Error))
    );
    assert_eq!(
        good.query(Query::BinaryType),
        Some(&BuildInfo::BinaryType(BinaryType::Executable))
    );
    assert!(matches!(
        bad.query(Query::BinaryType),
        Some(BuildInfo::BinaryType(_))
    ));
    assert!(
        matches!(bad.query(Query::BuildLog), Some(BuildInfo::Log(log)) if log.contains("missing"))
    );
    for report in [good, bad] {
        let options = report.query(Query::BuildOptions);
        assert!(
            matches!(options, Some(BuildInfo::Options(text)) if text.contains("-cl-fast-relaxed-math"))
        );
    }
    Ok(())
}

fn what_nvcc_gives_for_free_is_there() -> Outcome {
    let text = "struct S { char a; int b; };
        static_assert(offsetof(S, b) == 4 && sizeof(uint64_t) == 8 && INT_MAX == 0x7fffffff, \"\");
        constexpr float lowest = -INFINITY;
        static_assert(lowest < -FLT_MAX && 1.0f + FLT_EPSILON > 1.0f && M_PI > 3.1415, \"\");
        __global__ void k(float* y, uint n, int32_t m) { y[n] = std::sqrt(std::abs(y[m])) + NAN; }";
    assert_eq!(for_sm_90(text, &uncached())?.diagnostics(), []);
    let dependent = "__global__ void k() { cudaGridDependencySynchronize(); cudaTriggerProgrammaticLaunchCompletion(); }";
    for options in [uncached(), uncached().relocatable(true)] {
        let ptx = Source::cuda("test.cu", dependent).compile("compute_90".parse()?, &options)?;
        assert!(
            super::has(ptx.image(), "griddepcontrol.wait")
                && super::has(ptx.image(), ".launch_dependents")
        );
    }
    let headers = "stdint.h cstdint cmath math.h stdio.h stdlib.h cassert float.h limits algorithm type_traits \
                   cuda_runtime.h cuda.h";
    let includes: String = headers
        .split(' ')
        .map(|name| format!("#include <{name}>\n"))
        .collect();
    let uses = "static_assert(std::numeric_limits<std::int16_t>::max() == INT16_MAX && std::is_same<int, int32_t>::value, \"\");
        __global__ void k(float* y) { assert(y); printf(\"%f\", std::min(std::exp(*y), 1.0f)); }";
    assert_eq!(
        for_sm_90(&(includes + uses), &uncached())?.diagnostics(),
        []
    );
    Ok(())
}

fn code_that_declares_those_names_itself_builds_too() -> Outcome {
    let text = "typedef unsigned long long uint64_t;\nusing int64_t = long long;\n#define uint unsigned\n\
        #define INFINITY __int_as_float(0x7f800000)\nconstexpr float M_PI = 3;\n\
        __global__ void k(float* y, uint64_t a, int64_t b, uint c) { *y = INFINITY * M_PI; }";
    assert_eq!(for_sm_90(text, &uncached())?.diagnostics(), []);
    Ok(())
}

fn cudas_own_headers_are_found() -> Outcome {
    let text = "#include <stdint.h>\n#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n#include <mma.h>\n#include <cooperative_groups.h>
        #include <cuda/std/limits>\n#include <cub/warp/warp_reduce.cuh>
        extern \"C\" __global__ void k(const __half* x, __nv_bfloat16* y) {
            __shared__ cub::WarpReduce<float>::TempStorage storage;
            float sum = cub::WarpReduce<float>(storage).Sum(x[cooperative_groups::this_thread_block().thread_rank()]);
            *y = sum / cuda::std::numeric_limits<short>::max();
        }";
    let binary = for_sm_90(text, &uncached())?;
    assert_eq!(
        super::declared(&binary, "k")?,
        "const __half* x, __nv_bfloat16* y"
    );
    assert_eq!(
        (binary.headers(), binary.diagnostics()),
        (Vec::new(), &[][..])
    );
    Ok(())
}

fn host_code_is_left_out() -> Outcome {
    let text = "#include <iostream>\n#include <vector>
        constexpr int twice(int n) { return 2 * n; }
        __global__ void k(int* y, int n) { *y = twice(n); }
        #define LAUNCHER(name) extern \"C\" void name(int* y) { k<<<1, 1>>>(y, 1); }
        LAUNCHER(launch)
        int main() {
        #define IN_MAIN 3
            std::vector<int> host(1);
            int* y; cudaMalloc(&y, 4); launch(y);
            std::cout << host[0] << '}';
        }
        static_assert(IN_MAIN == 3 && __LINE__ == 13, \"\");";
    assert_eq!(
        super::declared(&for_sm_90(text, &uncached())?, "k")?,
        "int* y, int n"
    );
    Ok(())
}
