//! Small sources beside what is left of them.

use super::{Depth, Fault, Pruned, Rejected};
use crate::includes::Tree;
use crate::outline::Outline;
use crate::{Text, launches, lex, macros};

fn with_outline<R>(source: &str, then: impl FnOnce(&Tree, &Outline) -> R) -> R {
    let tree = Tree::read(&Text::new("test", None, source), &[], &|_| false);
    then(&tree, &Outline::new(&macros::expand(&tree, "")))
}

/// The compiler's copy, after an error at each `BAD` that is still there.
fn pruned(source: &str, fault: Fault) -> String {
    with_outline(source, |tree, outline| {
        let mut rejected = Rejected::default();
        let first = Pruned::new(outline, Depth::Unreached, &[], &rejected);
        for (at, _) in source.match_indices("BAD") {
            first.reject(0, at, fault, &mut rejected);
        }
        let edits = Pruned::new(outline, Depth::Unreached, &[], &rejected).edits();
        let copy = tree.render_edited("", &edits).main;
        copy.split_once("\"test\"\n")
            .expect("a marker")
            .1
            .to_owned()
    })
}

/// In `marked`, what is between `«` and `»` must go, and the rest must stay.
#[track_caller]
fn check(marked: &str, fault: Fault) {
    let tokens = |text: &str| {
        Vec::from_iter(lex::tokens(text).map(|token| (token.start, token.text.to_owned())))
    };
    let parts = || marked.split(['«', '»']);
    let blank = |part: &str| part.replace(|c| c != '\n', " ");
    let expected = parts().enumerate().map(|(index, part)| {
        if index % 2 == 1 {
            blank(part)
        } else {
            part.to_owned()
        }
    });
    let found = pruned(&parts().collect::<String>(), fault);
    assert_eq!(
        tokens(&found),
        tokens(&expected.collect::<String>()),
        "{found}"
    );
}

#[test]
fn only_what_device_code_reaches_stays_and_keeps_its_place() {
    check(
        "«std::vector<int> all{1, 2}, *more;»
         namespace a { const int n = 2; «const int m = 3;» «using std::string;» }
         enum { width = a::n }; «enum class Mode : int { fast };»
         typedef struct { int x; } Point; «typedef void (*Callback)(FILE*);»
         «struct Log { std::string text; Log() : text{\"}\"} {} };»
         «template <class T, int N = (1 > 2)> void launch(T t) try { k<<<1, 1>>>(t); } catch (...) {}»
         «static __device__ int unused() { return 1; }» __device__ int exported() { return 1; }
         template <class T> struct Traits; template <> struct Traits<int> { enum { v }; };
         __constant__ float table[width]; __attribute__((__global__)) void spelled_out() {}
         extern \"C\" { __global__ void k(Point p) { p.x = Traits<int>::v; } «int main() {}» }",
        Fault::Other,
    );
}

#[test]
fn a_host_variable_stays_only_if_a_kernel_really_uses_it() {
    check(
        "«float* data; int n, i;» float table[4]; struct S { int x; } «s»;
         __global__ void k(float* data, int n, S t) { for (int i = 0; i < n; i++) data[i] = table[t.s]; }",
        Fault::Other,
    );
}

#[test]
fn members_stay_if_they_could_be_called_or_shape_the_class() {
    check(
        "struct S { S(); virtual ~S() {} «void print() { puts(0); }» int get() { return 1; }
           «__host__ int size();» «__host__» S(int) = default; __device__ int at(); int data; };
         S::S() {} «void S::print() {}» «struct T { T(); }; T::T() {}»
         __global__ void k(S s) { s.get(); s.size(); }",
        Fault::Other,
    );
}

#[test]
fn an_error_removes_only_what_cannot_change_a_kernel() {
    let kernel = "__global__ void k(S s, in::T) { f(Q<int>::v); }";
    let device = "__device__ int f(float) { BAD; } template <> struct Q<int> { BAD v; }; typedef int T; namespace in { typedef BAD T; }";
    check(
        &format!("«int f(int) {{ BAD; }}» «struct S {{ BAD x; }};» {device} {kernel}"),
        Fault::LackOfLibrary,
    );
    check(
        &format!("struct S {{ BAD x; }}; __device__ int f(BAD); {kernel}"),
        Fault::Other,
    );
    check(&format!("__device__ int f(BAD); {kernel}"), Fault::Lack);
    check(
        &format!("«__device__ int f(BAD);» {kernel}"),
        Fault::LackOfLibrary,
    );

    let class = pruned(
        &format!("struct S {{ S() : x(BAD) {{}} S(BAD b); virtual BAD v(); int x; }}; {kernel}"),
        Fault::Lack,
    );
    let words = Vec::from_iter(
        class
            .lines()
            .filter(|line| !line.starts_with('#'))
            .flat_map(str::split_whitespace),
    );
    let expected =
        "struct S { S() ; explicit S(char (*)[2]); virtual void __kiln_left_out_3() {} int x; };";
    assert!(words.join(" ").starts_with(expected), "{class}");
}

#[test]
fn a_macro_that_makes_both_kinds_of_code_is_written_out() {
    let source = "#define BOTH(f, op) __global__ void f(int* y) { *y op##= -op 1; puts(#f \"\\n\"); } void run_##f() { f<<<1, 1>>>(0); }\n\
                  BOTH(a, -) int kept = 0; __device__ int after;\n";
    let found = pruned(source, Fault::Other);
    let lines = Vec::from_iter(found.lines().skip(1));
    let kernel = "__global__ void a (int* y) { *y -= - - 1; puts( \"a\" \"\\n\"); }";
    assert_eq!(
        lines,
        [
            kernel,
            "#line 2",
            &format!("{:25}__device__ int after;", "")
        ]
    );
}

#[test]
fn text_whose_brackets_do_not_match_is_left_alone() {
    let source = "int main() { (\n}\n__global__ void k() {}\n";
    assert_eq!(pruned(source, Fault::Other), source);
}

#[test]
fn launches_are_followed_through_constants_and_host_templates() {
    let source = "namespace ns { struct P; template <class T, int N = 1> __global__ void k(T* t) {}
          void near() { k<P><<<1, 1>>>(0); } }
        template <class T, int N> void go(T* t) {
            using U = Box<T>; constexpr int twice = 2 * N;
            ns::k<U, twice><<<1, 1>>>(t);
            if constexpr (N > 9) { ns::k<int, 9><<<1, 1>>>(t); } else ns::k<int, 8><<<1, 1>>>(t);
            go<T, N - 1>(t);
        }
        template <class T> struct Box {};
        template <class T> void unused() { ns::k<char><<<1, 1>>>(0); }
        int main() {
            { const int n = 3; go<unsigned int, n>(0); }
            go(&x); ns::k<<<1, 1>>>(x); ns::k<scalar_t>(x); ns::k<float4, n>(x);
            launch(ns::k<const Box<Box<half>>>);
        }";
    let source = format!("template <class T> struct Box;\n{source}");
    let found = with_outline(&source, |_, outline| launches::instances(outline));
    assert_eq!(
        found,
        [
            "ns::k<ns::P>",
            "ns::k<const Box<Box<half>>>",
            "ns::k<Box<unsigned int>, 6>"
        ]
    );
}

/// Each of these would take minutes if any step were quadratic.
#[test]
fn long_and_deep_sources_end() {
    let kernel = "template <int N> __global__ void k() { f0(); }";
    let chain = (0..20_000).map(|n| format!("static __device__ void f{n}() {{ f{}(); }}", n + 1));
    let sources = [
        chain.rev().collect::<String>(),
        format!("int a{};", ", *a".repeat(50_000)),
        format!("bool b = a{};", "<a".repeat(100_000)),
        format!(
            "struct S {{ {} }}; __device__ S s;",
            "__host__ S() {}".repeat(20_000)
        ),
        format!(
            "void f() {{ {}{} }}",
            "k<".repeat(50_000),
            "1>".repeat(50_000)
        ),
        "namespace a {".repeat(50_000) + &"}".repeat(50_000),
        "struct a {".repeat(50_000) + &"};".repeat(50_000),
    ];
    for source in sources {
        let source = source + kernel;
        assert!(pruned(&source, Fault::Other).contains(kernel));
        assert!(with_outline(&source, |_, outline| launches::instances(outline)).len() <= 1);
    }
}
