//! nvcc in place of NVRTC: the same types, names, diagnostics and cache.

use kiln::ErrorKind::{Build, InvalidInput, NotFound};
use kiln::build::{Compiler, Format, Severity};
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

use super::{Folder, answer, case, declared, for_sm_90, has, uncached};
use crate::support::refused;

kiln_testkit::tests! {
    nvrtc:
        both_compilers_give_the_same_signatures,
        what_only_nvcc_builds_is_suggested_to_it;
    host:
        options_reach_nvcc_whole,
        its_diagnostics_point_into_the_users_files,
        its_cache_misses_no_change_to_a_header;
    cuda: nvccs_kernels_run_and_link
}

macro_rules! needs_nvcc {
    () => {
        if kiln::sys::toolkit::nvcc().is_none() {
            return skip("nvcc", "it was not found");
        }
    };
}

fn with_nvcc() -> BuildOptions {
    uncached().compiler(Compiler::Nvcc)
}

const THRUST: &str = "#include <thrust/execution_policy.h>\n#include <thrust/sort.h>
    extern \"C\" __global__ void answer(int* y) {
        int v[3] = {*y + 9, 4, 7};
        thrust::sort(thrust::seq, v, v + 3);
        *y = v[0] * 100 + v[1] * 10 + v[2];
    }";

fn both_compilers_give_the_same_signatures() -> Outcome {
    needs_nvcc!();
    let more = "struct Pair { float a; double b; }; enum class Mode : short { a }; typedef float real;
        extern \"C\" __global__ void plain(const real* x, Pair pair, Mode mode, cudaTextureObject_t t) {}
        __global__ void twin(Pair* pairs) {} __global__ void twin(int* numbers, int n) {}
        namespace { __global__ void hidden(Pair pair) {} }
        __managed__ int not_a_constant_address;\n";
    let text = format!("{}\n{more}", case!("written_for_nvcc.cu"));
    let instance = "ops::fill<float, 7>";
    let ours = for_sm_90(&text, &uncached().instantiate(instance))?;
    let theirs = for_sm_90(&text, &with_nvcc().instantiate(instance))?;
    assert_eq!(theirs.signatures().len(), ours.signatures().len());
    for signature in ours.signatures() {
        assert_eq!(theirs.signature(signature.name())?, signature);
        assert!(signature.is_typed() && theirs.usage(signature.name()).is_some());
    }
    assert_eq!(declared(&theirs, "hidden")?, "Pair pair");
    assert!(!has(theirs.image(), "__kiln"), "the probes leave no trace");
    refused(
        for_sm_90(more, &with_nvcc().instantiate("twine<int>")),
        NotFound,
        &["`twin`"],
    );
    Ok(())
}

fn what_only_nvcc_builds_is_suggested_to_it() -> Outcome {
    refused(for_sm_90(THRUST, &uncached()), Build, &["--compiler nvcc"]);
    let typo = for_sm_90("__global__ void k() { nonsense; }", &uncached());
    assert!(!typo.unwrap_err().to_string().contains("nvcc"));
    needs_nvcc!();
    assert_eq!(
        declared(&for_sm_90(THRUST, &with_nvcc())?, "answer")?,
        "int* y"
    );
    Ok(())
}

fn options_reach_nvcc_whole() -> Outcome {
    needs_nvcc!();
    let text = "static_assert(sizeof(TEXT) == 12 && __cplusplus == 202002);
        extern \"C\" __global__ void k(float* y) { assert(y); *y = sinf(*y); }";
    let options = with_nvcc()
        .define("TEXT", "\"a, `b` $(c)\"")
        .define("NDEBUG", 1)
        .standard(kiln::build::Standard::Cpp20);
    let source = Source::cuda("test.cu", format!("#include <assert.h>\n{text}"));
    let ptx = source.compile("compute_90".parse()?, &options.clone().fast_math(true))?;
    assert!(has(ptx.image(), "sin.approx") && !has(ptx.image(), "__assertfail"));
    for (options, format) in [
        (options.clone().debug(true), Format::Cubin),
        (options.clone().lto(true).relocatable(true), Format::LtoIr),
    ] {
        let binary = source.compile("sm_90".parse()?, &options)?;
        assert_eq!(
            (binary.format(), &*declared(&binary, "k")?),
            (format, "float* y")
        );
        assert!(!has(binary.image(), "__kiln_answer"));
    }
    refused(
        for_sm_90("", &with_nvcc().flag(Backend::Cuda, "--nonsense")),
        Build,
        &["--nonsense"],
    );
    refused(
        for_sm_90("", &with_nvcc().include_dir("a$b")),
        InvalidInput,
        &["a$b"],
    );
    Ok(())
}

fn its_diagnostics_point_into_the_users_files() -> Outcome {
    needs_nvcc!();
    let folder = Folder::new();
    let broken = "\t__device__ /* é */ int f() {   return missing; }";
    let header = folder.write(
        "ïnc (1)/h.h",
        format!("\u{feff}#warning mind this\r\n{broken}\r\n"),
    );
    let source = folder.source("main.cu", "\n#include \"ïnc (1)/h.h\"\n")?;
    let error = source.compile("sm_90".parse()?, &with_nvcc()).unwrap_err();
    let places = error
        .diagnostics()
        .iter()
        .map(|found| (found.severity, found.file.clone(), found.line));
    let header = Some(header.display().to_string());
    assert_eq!(
        Vec::from_iter(places),
        [
            (Severity::Warning, header.clone(), Some(1)),
            (Severity::Error, header, Some(2))
        ]
    );
    let found = &error.diagnostics()[1];
    assert_eq!(
        (found.column, found.source_line.as_deref()),
        (Some(40), Some(broken))
    );
    refused(
        for_sm_90("\n#include \"gone.h\"", &with_nvcc()),
        Build,
        &["test.cu:2", "gone.h"],
    );
    Ok(())
}

fn its_cache_misses_no_change_to_a_header() -> Outcome {
    needs_nvcc!();
    let folder = Folder::new();
    folder.write("near.h", "#define NEAR 1");
    folder.write("inc/named.h", "#define NAMED 10");
    let text = "#include \"near.h\"\n#define NAME <named.h>\n#include NAME\n#include <ctype.h>
        #ifndef SHADOW\n#define SHADOW 0\n#endif
        struct S { char bytes[NEAR + NAMED + SHADOW]; }; __global__ void k(S s) {}";
    let source = folder.source("main.cu", text)?;
    let options = folder
        .caching()
        .compiler(Compiler::Nvcc)
        .include_dir(folder.path("inc"));
    let build = || -> kiln::Result<_> {
        let binary = source.compile("compute_90".parse()?, &options)?;
        assert_eq!(
            binary.headers().len(),
            2 + usize::from(folder.path("inc/stdlib.h").exists())
        );
        Ok((
            binary.signature("k")?.params()[0].size(),
            binary.was_cached(),
        ))
    };
    assert_eq!([build()?, build()?], [(11, false), (11, true)]);
    for (header, text, size) in [
        ("near.h", "#define NEAR 2", 12),
        ("inc/named.h", "#define NAMED 20", 22),
        // Only CUDA's own headers include this one.
        (
            "inc/stdlib.h",
            "#define SHADOW 100\n#include_next <stdlib.h>",
            122,
        ),
    ] {
        folder.write(header, text);
        assert_eq!(
            [build()?, build()?],
            [(size, false), (size, true)],
            "{header}"
        );
    }
    Ok(())
}

fn nvccs_kernels_run_and_link(device: &Device) -> Outcome {
    needs_nvcc!();
    assert_eq!(
        answer(&device.build(&Source::cuda("sort.cu", THRUST), &with_nvcc())?)?,
        479
    );
    let caller = "__device__ int triple(int); __constant__ int seed[1] = {14};
        extern \"C\" __global__ void answer(int* y) { *y = triple(seed[0]); }";
    let callee = Source::cuda(
        "callee.cu",
        "__device__ int triple(int x) { return 3 * x; }",
    );
    let module = device.build(
        &Source::cuda("caller.cu", caller).link(callee),
        &with_nvcc(),
    )?;
    assert_eq!(
        (answer(&module)?, module.variable::<i32>("seed")?.len()),
        (42, 1)
    );
    Ok(())
}
