//! Files that were written for nvcc, with host code beside their kernels.

use kiln::ErrorKind::{Build, NotFound};
use kiln::build::{Binary, Severity};
use kiln::prelude::*;
use kiln_testkit::Outcome;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{Folder, declared, has, nvrtc_version, uncached};
use crate::support::refused;

kiln_testkit::tests! {
    nvrtc:
        the_sample_files_give_their_kernels,
        adding_host_code_never_changes_a_kernels_ptx,
        host_variables_never_become_device_memory,
        unmarked_code_that_kernels_use_still_builds,
        host_members_go_and_the_layout_stays,
        launched_templates_are_compiled_and_the_default_stays,
        an_absent_header_is_a_warning_only_in_angle_brackets,
        a_host_librarys_headers_do_no_harm_when_present,
        errors_keep_their_place_and_name_what_was_left_out,
        an_error_in_a_header_shows_the_includes_that_led_there,
        conditions_on_the_toolkits_macros_are_followed,
        what_only_nvcc_allows_is_allowed,
        an_error_that_follows_from_another_does_not_hide_it,
        a_librarys_own_get_for_sequences_is_not_ambiguous,
        int64_is_long_in_a_file_with_host_headers;
    cuda: a_file_with_host_code_runs
}

fn to_ptx(text: &str, options: &BuildOptions) -> kiln::Result<Binary> {
    Source::cuda("test.cu", text).compile("compute_80".parse()?, options)
}

/// The lines of the PTX, without two things of older NVRTCs that are not the source's: the
/// constants of `nv::target`, and the hash in the names of a unit's own constants.
fn own_ptx(binary: &Binary) -> Vec<String> {
    let ptx = String::from_utf8_lossy(binary.image());
    let without_hash = |line: &str| match line.split_once("_test_cu_") {
        Some((before, after)) => format!("{before}{}", &after[8..]),
        None => line.to_owned(),
    };
    let lines = ptx.lines().filter(|line| !line.contains("2nv6target"));
    lines.map(without_hash).collect()
}

fn kernels(binary: &Binary) -> Vec<&str> {
    let mut names = Vec::from_iter(binary.signatures().iter().map(|kernel| kernel.name()));
    names.sort_unstable();
    names
}

fn the_sample_files_give_their_kernels() -> Outcome {
    macro_rules! sample {
        ($name:literal) => {
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/../../cases/sources/",
                $name,
                ".cu"
            ))
        };
    }
    let cases = [
        (
            sample!("brought_in"),
            "lowest",
            "__half* h, __nv_bfloat16* b",
        ),
        (sample!("full_toolkit"), "zero", "float* v"),
        (sample!("host_array"), "clear", "float* v"),
        (sample!("host_declarations"), "bump", "int* v"),
        (sample!("host_member"), "first", "Window w, float* out"),
        (sample!("launched_template"), "splat<float, 3>", "float* v"),
        (sample!("launched_template"), "splat<int, 5>", "int* v"),
        (sample!("skipped_branch"), "count", "unsigned int* n"),
        (sample!("thrust_on_the_host"), "negate", "float* v"),
        (sample!("unused_headers"), "twice", "float* v, int n"),
        (
            sample!("wide_int"),
            "high",
            "unsigned long long* y, unsigned long long a",
        ),
        (sample!("all_of_cub"), "total", "const int* in, int* out"),
    ];
    for (text, kernel, params) in cases {
        let binary = to_ptx(text, &uncached())?;
        assert_eq!(
            (&*declared(&binary, kernel)?, binary.diagnostics()),
            (params, &[][..])
        );
        assert!(!has(binary.image(), "staging"));
        assert!(kernel != "first" || binary.signature(kernel)?.params()[0].size() == 16);
    }
    let pack = to_ptx(sample!("pack"), &uncached().instantiate("pack<float>"))?;
    assert_eq!(declared(&pack, "pack<float>")?, "float* out, int n");
    Ok(())
}

/// Declarations between any two of which host code is put.
const DEVICE: [&str; 8] = [
    "#include <stdint.h>\n#define TILE 4",
    "namespace math { constexpr int lanes = 2 * TILE; __constant__ float weights[lanes]; }",
    "struct Span { float* data; int size; __device__ float at(int i) const { return data[i % size]; } };",
    "__device__ inline float step(float x) { return x > 0 ? x : x / 8; } __device__ inline int step(int x) { return x + 1; }",
    "template <class T> struct Wide { typedef T type; }; template <> struct Wide<float> { typedef double type; };",
    "__device__ inline float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; } __device__ uint32_t calls;",
    "__global__ void blur(Span in, float* out, int n) { Wide<float>::type sum = 0;
     for (int i = 0; i < math::lanes; i++) sum += step(in.at(n + i)) * math::weights[i]; out[step(n)] = sum; }",
    "extern \"C\" __global__ void add(float2* data, int n) { data[n] = data[0] + data[1]; atomicAdd(&calls, 1); }",
];

/// Many of these share a name with the device code, or hold brackets that are none.
const HOST: [&str; 20] = [
    "#include <vector>\n#include <iostream>",
    "#include <cublas_v2.h>",
    "#include <torch/extension.h>",
    "#include <thrust/device_vector.h>\n#include <sys/mman.h>",
    "#include <stdio.h>\nFILE* out; float* data; int n = rand(), i;",
    "static float sum[1 << 20];",
    "int step(const char* why) { return fputs(why, stderr); }",
    "float step(double x, FILE* log) { return fprintf(log, \"}%f\", x); }",
    "namespace host { struct Span { std::string name; }; std::vector<Span> all{{\"{\"}}; }",
    "namespace math { double norm(const std::vector<double>& v) { return std::sqrt(v[0]); } }",
    "std::ostream& operator<<(std::ostream& to, float2 v) { return to << v.x << '}'; }",
    "class Timer { cudaEvent_t e; public: Timer() { cudaEventCreate(&e); } float at(int); };\nfloat Timer::at(int) { return 0; }",
    "template <class F> __host__ auto timed(F f) -> decltype(f()) { return f(); }",
    "#define CHECK(x) do { if (x) throw std::runtime_error(#x); } while (0)\nvoid wait() { CHECK(cudaDeviceSynchronize()); }",
    "int main(int, char**) {\n#pragma omp parallel for\nfor (int i = 0; i < 2; i++) add<<<1, 1>>>(nullptr, i); }",
    "auto size = [](auto& v) { return v.size(); };",
    "void blur(torch::Tensor in) { AT_DISPATCH_FLOATING_TYPES(in.type(), \"b\", [&] { go<scalar_t>(); }); }",
    "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def(\"blur\", &blur, R\"(a ) \")\"); }",
    "const std::string lanes = \"four\"; typedef std::map<int, int> type;",
    "#ifndef __CUDA_ARCH__\nvoid only_on_the_host() {}\n#endif\nusing namespace std;",
];

fn adding_host_code_never_changes_a_kernels_ptx() -> Outcome {
    let plain = to_ptx(&DEVICE.join("\n"), &uncached())?;
    let config = Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        max_shrink_iters: 40,
        ..Config::default()
    };
    let chosen = prop::sample::subsequence(&HOST[..], 1..8);
    let places = prop::collection::vec(0..=DEVICE.len(), 8);
    let check = |host: &[&str], places: &[usize]| {
        let mut lines = DEVICE.to_vec();
        host.iter()
            .zip(places)
            .for_each(|(text, &place)| lines.insert(place, text));
        let text = lines.join("\n");
        let binary = to_ptx(&text, &uncached())
            .map_err(|error| TestCaseError::fail(format!("{error}\n{text}")))?;
        prop_assert_eq!(own_ptx(&binary), own_ptx(&plain));
        prop_assert_eq!(binary.signatures(), plain.signatures());
        Ok(())
    };
    TestRunner::new(config).run(&(chosen, places), |(host, places)| check(&host, &places))?;
    check(&HOST, &[3; HOST.len()]).map_err(|error| error.to_string().into())
}

fn host_variables_never_become_device_memory() -> Outcome {
    let text =
        "float rows[1 << 20], *y; struct Big { char bytes[999]; } big; const char* title = \"t\";
        __device__ int own;
        __global__ void k(float* y, int rows, Big* p) { int big = rows; y[big] = p->bytes[0]; }";
    let ptx = own_ptx(&to_ptx(text, &uncached())?);
    let variables = Vec::from_iter(ptx.iter().filter(|line| line.contains(".global .align")));
    assert!(
        matches!(variables[..], [only] if only.ends_with("own;")),
        "{variables:?}"
    );
    Ok(())
}

fn unmarked_code_that_kernels_use_still_builds() -> Outcome {
    let text = "float table[2] = {3, 4}; int scale = 2;
        float square(float x) { return x * x; } __device__ int square(int x) { return 12345; }
        int twice(int x) { return 2 * x; }
        template <int (*F)(int)> __device__ int apply(int x) { return F(x); }
        __global__ void k(float* y, int i) { *y = square(table[i]) * scale + apply<twice>(i); }";
    let binary = to_ptx(text, &uncached())?;
    assert!(has(binary.image(), "table") && !has(binary.image(), "4640E400"));
    Ok(())
}

fn host_members_go_and_the_layout_stays() -> Outcome {
    // The padding of a base class is reused only if it has a constructor.
    let text = "#include <string>
        struct Base { int a; char b; Base(std::string name) : a(name.size()) {} void print() { std::cout << a; } };
        struct Derived : Base { char c; };
        struct Shape { virtual std::string name() const; int sides; ~Shape() { cudaFree(0); } };
        __global__ void k(Derived d, Shape* shape, int* y) { static_assert(sizeof(Shape) == 16, \"\"); *y = d.c; }";
    let binary = to_ptx(text, &uncached())?;
    assert_eq!(binary.signature("k")?.params()[0].size(), 8);
    Ok(())
}

fn launched_templates_are_compiled_and_the_default_stays() -> Outcome {
    let text = "template <class T, int N> __global__ void fill(T* y) { *y = N; }
        template <class T> __global__ void deduced(T* y) {}
        __global__ void plain() {}
        template <int N> void go(float* y) { fill<float, N><<<1, 1>>>(y); deduced<<<1, 1>>>(y); }
        int main() { const int n = 4; go<2 * n>(0); fill<signed, 1><<<1, 1>>>(0); fill<int, 1><<<1, 1>>>(0); }";
    let binary = to_ptx(text, &uncached())?;
    assert_eq!(
        kernels(&binary),
        ["fill<float, 8>", "fill<signed, 1>", "plain"]
    );
    assert_eq!(binary.templates(), ["fill<T, N>", "deduced<T>"]);
    assert_eq!(binary.default_kernel(), Some(binary.signature("plain")?));
    refused(
        binary.signature("deduced"),
        NotFound,
        &["`deduced<T>` is a template", "-k"],
    );
    let named = to_ptx(text, &uncached().instantiate("deduced<int>"))?;
    assert_eq!(
        (kernels(&named), named.default_kernel()),
        (vec!["deduced<int>", "plain"], None)
    );

    let text = "template <class T> __global__ void k(T* y) { host_only(*y); }
        __global__ void plain() {}\nint main() { k<int><<<1, 1>>>(0); }";
    let binary = to_ptx(text, &uncached())?;
    assert_eq!(kernels(&binary), ["plain"]);
    let warning = &binary.diagnostics()[0];
    assert!(
        warning.message.contains("left out") && warning.message.contains("host_only"),
        "{warning}"
    );
    Ok(())
}

fn an_absent_header_is_a_warning_only_in_angle_brackets() -> Outcome {
    let folder = Folder::new();
    let options = folder.caching().include_dir(folder.path(""));
    let text =
        "#if 0\n#include <never.h>\n#endif\n#include <tuning.h>\n#ifndef N\n#define N 111\n#endif
        __global__ void k(int* y) { *y = N; }";
    for was_cached in [false, true] {
        let binary = to_ptx(text, &options)?;
        let [warning] = binary.diagnostics() else {
            panic!("{:?}", binary.diagnostics());
        };
        assert_eq!(
            (warning.severity, warning.line, binary.was_cached()),
            (Severity::Warning, Some(4), was_cached)
        );
        assert!(warning.message.contains("`tuning.h` was not found"));
    }
    refused(
        to_ptx(&text.replace("<tuning.h>", "\"tuning.h\""), &options),
        Build,
        &["`tuning.h` was not found"],
    );
    refused(
        to_ptx(&text.replace("= N", "= M"), &options),
        Build,
        &["\"M\" is undefined", "left out: header `tuning.h`"],
    );
    folder.write("tuning.h", "#define N 222\n");
    let binary = to_ptx(text, &options)?;
    assert!(has(binary.image(), "222") && binary.diagnostics().is_empty());
    Ok(())
}

fn a_host_librarys_headers_do_no_harm_when_present() -> Outcome {
    let folder = Folder::new();
    for name in ["torch/extension.h", "cublas_v2.h"] {
        folder.write(name, "#error only a host compiler can read this\n");
    }
    let text = "#include <torch/extension.h>\n#include \"cublas_v2.h\"
        __global__ void k(at::Half* y, const c10::BFloat16* x) { *y += *y * 2 + float(*x); }";
    let binary = to_ptx(text, &uncached().include_dir(folder.path("")))?;
    assert_eq!(
        declared(&binary, "k")?,
        "c10::Half* y, const c10::BFloat16* x"
    );
    Ok(())
}

fn errors_keep_their_place_and_name_what_was_left_out() -> Outcome {
    let first_error = |text: &str| {
        let error = to_ptx(text, &uncached()).expect_err("it is broken");
        let found = error
            .diagnostics()
            .iter()
            .find(|found| found.severity == Severity::Error);
        found.expect("an error").to_string()
    };
    let both = "#define BOTH(f) __global__ void f() {} void run_##f() { f<<<1, 1>>>(); }\n";
    let found = first_error(&format!(
        "{both}int main() {{\n}} BOTH(a) /* é */ __global__ void k() {{ missing; }}"
    ));
    // NVRTC 11 gives no column.
    let at = |line, column| match nvrtc_version().0 {
        11 => format!("test.cu:{line}: error: identifier"),
        _ => format!("test.cu:{line}:{column}: error: identifier"),
    };
    assert!(found.starts_with(&(at(3, 41) + " \"missing\"")), "{found}");

    let found = first_error(
        "#include <mutex>\n__host__ int pid() { return getpid(); }\n__global__ void k(int* y) { *y = pid(); }",
    );
    assert!(
        found.contains("`pid` (test.cu:2) was left out") && found.contains("<mutex>"),
        "{found}"
    );
    let found = first_error(
        "int main() {}\nstruct S { flaot x; };\ntypedef S T;\n__global__ void k(T t) {}",
    );
    assert!(found.starts_with(&(at(2, 12) + " \"flaot\"")), "{found}");
    // With a mistake in one overload, the other must not be taken in its place.
    let overloads = "int main() {}\nstatic __device__ int f(int) { return 1; }\nstatic __device__ int f(float) { return oops; }";
    let found = first_error(&format!(
        "{overloads}\n__global__ void k(int* y) {{ *y = f(1.0f); }}"
    ));
    assert!(found.contains("oops"), "{found}");
    let found = first_error("int main() {}\n__global__ void k() { (; }");
    assert!(
        found.starts_with("test.cu:2:") && found.contains("brackets do not match"),
        "{found}"
    );
    Ok(())
}

fn an_error_in_a_header_shows_the_includes_that_led_there() -> Outcome {
    let folder = Folder::new();
    folder.write("lib/outer.h", "\n\n#include <lib/inner.h>\n");
    folder.write("lib/inner.h", "#error not for NVRTC\n");
    let options = uncached().include_dir(folder.path(""));
    refused(
        to_ptx("\n#include <lib/outer.h>\n", &options),
        Build,
        &["inner.h:1", "outer.h:3\nincluded from test.cu:2"],
    );
    // This breaks `crt/mma.h`, which `mma.h` includes.
    let error =
        to_ptx("#define fragment ,\n#include <mma.h>\n", &options).expect_err("it is broken");
    let chain = Vec::from_iter(
        error
            .to_string()
            .lines()
            .filter_map(|line| Some(line.strip_prefix("included from ")?.to_owned())),
    );
    assert!(
        chain[0].contains("mma.h:") && chain[1] == "test.cu:2",
        "{error}"
    );
    Ok(())
}

fn conditions_on_the_toolkits_macros_are_followed() -> Outcome {
    let text = "#include <cuda_fp16.h>
        static __device__ int helper() { return 777; }
        #ifdef __CUDA_FP16_TYPES_EXIST__
        void host() { cudaDeviceSynchronize(); printf(stderr); }
        __global__ void k(int* y) { *y = helper(); }
        #endif
        int main() {}";
    let binary = to_ptx(text, &uncached())?;
    assert_eq!(
        (&*declared(&binary, "k")?, binary.diagnostics()),
        ("int* y", &[][..])
    );
    Ok(())
}

fn what_only_nvcc_allows_is_allowed() -> Outcome {
    let text = "#if !defined(__linux__) && !defined(_WIN32)\n#error unknown system\n#endif
        const float half_turn = 3.14f; const float turn = 2 * half_turn;
        struct S { __extension__ union { int a; float b; }; };
        __global__ void k(float* y, S s) {
            register float x = turn * s.b / RAND_MAX;
            *y = std::is_same<float, int>::value ? 0 : std::max({x, 1.0f, std::numeric_limits<float>::min()});
        }
        int main() {}";
    assert_eq!(declared(&to_ptx(text, &uncached())?, "k")?, "float* y, S s");
    Ok(())
}

fn an_error_that_follows_from_another_does_not_hide_it() -> Outcome {
    let text = "template <class T> struct Rank;
        template <class T> struct Sorted : Rank<T> {};
        template <class T> __device__ auto first(T value) { return value.absent; }
        template <class T> __device__ int sort(T value) { return Sorted<decltype(first(value))>::size; }
        __global__ void k(int* y) { *y = sort(1); }
        int main() {}";
    let error = to_ptx(text, &uncached()).expect_err("it is broken");
    let mut errors = error.diagnostics().iter();
    let first = errors.find(|found| found.severity == Severity::Error);
    assert_eq!(first.and_then(|found| found.line), Some(3), "{error}");
    Ok(())
}

/// As in CuTe, whose `get` gives a constant's type in place of its value.
fn a_librarys_own_get_for_sequences_is_not_ambiguous() -> Outcome {
    let text = "#include <cuda/std/utility>
        namespace lib {
        using cuda::std::integer_sequence;
        template <size_t I, class T, T... Values> __device__ int get(integer_sequence<T, Values...>) { return 54321; }
        __global__ void k(int* y) { *y = get<0>(integer_sequence<int, 7>{}); }
        }
        int main() {}";
    assert!(has(to_ptx(text, &uncached())?.image(), "54321"));
    Ok(())
}

fn int64_is_long_in_a_file_with_host_headers() -> Outcome {
    let kernel =
        "#include <stdint.h>\n#include <cuda/std/cstdint>\n__global__ void k(int64_t n) {}";
    assert!(has(to_ptx(kernel, &uncached())?.image(), "_Z1kx"));
    // nvcc's symbol. An old libcu++ insists on `long long`, and must still build.
    let binary = to_ptx(&format!("#include <mutex>\n{kernel}"), &uncached())?;
    assert_eq!(kernels(&binary), ["k"]);
    let binary = to_ptx(
        "#include <mutex>\n#include <stdint.h>\n__global__ void k(int64_t n) {}",
        &uncached(),
    )?;
    assert!(cfg!(windows) || has(binary.image(), "_Z1kl"));
    Ok(())
}

fn a_file_with_host_code_runs(device: &Device) -> Outcome {
    let text = "#include <torch/extension.h>
        const float step = 0.5f; const float twice = 2 * step; float* y;
        template <int N> __global__ void ramp(float* y) {
            y[threadIdx.x] = at::Half(2049.0f) + N * twice * threadIdx.x + std::conj(c10::complex<float>(0, 8)).imag();
        }
        int main() { cudaMalloc(&y, 8); ramp<3><<<1, 2>>>(y); }";
    let ramp = device
        .build(&Source::cuda("ramp.cu", text), &uncached())?
        .kernel("ramp<3>")?;
    let stream = device.stream()?;
    let mut y = stream.zeros::<f32>(2)?;
    // SAFETY: each of the two threads writes its own element.
    unsafe { stream.launch(&ramp, Dims::global(2), (&mut y,))? };
    assert_eq!(stream.download(&y)?, [2040.0, 2043.0]);
    Ok(())
}
