//! No text makes the preprocessor or the scanner panic or run away.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::includes::Tree;
use crate::outline::Outline;
use crate::prune::{Depth, Fault, Pruned, Rejected};
use crate::{Text, declarations, launches, macros};

fn config() -> Config {
    Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Text made of the `|`-separated `pieces`, with any character now and then.
fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    let known = prop::sample::select(pieces.split('|').collect::<Vec<_>>()).prop_map(str::to_owned);
    let piece = prop_oneof![20 => known, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..80).prop_map(|pieces| pieces.concat())
}

const SOURCE: &str = "\n|\n#define A|\n#define B(x,...) |\n#if |\n#elif |\n#else|\n#endif|\n#include |\n#undef A|\
    \n#include_next|__has_include(|defined| A| B(| x|__VA_ARGS__|##|#|(|)|(|)|{|}|[|]|<|>|>>|,|;|=|*|::|\"|'|\\|\\\n|/*|*/|//|\
    R\"(|é| 1|0x|/|-|?|:| |__global__ void k(|__device__ |template|namespace |extern \"C\"|typedef |using |operator|\
    __attribute__|cudaTextureObject_t |float |void f(){|struct S|enum |__host__ |const |~|<<<|k<|if constexpr|public:";

fn with_tree<R>(source: &str, then: impl FnOnce(&mut Tree) -> R) -> R {
    then(&mut Tree::read(
        &Text::new("test", None, source),
        &[],
        &|_| false,
    ))
}

fn expanded(source: &str) -> String {
    with_tree(source, |tree| {
        Vec::from_iter(macros::expand(tree, "").into_iter().map(|word| word.text)).join(" ")
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_source_is_scanned_and_keeps_its_lines(source in soup(SOURCE)) {
        with_tree(&source, |tree| {
            let lines = |tree: &Tree| tree.render("").main.matches('\n').count();
            let before = lines(tree);
            prop_assert!(before >= tree.files[0].text.content.matches('\n').count());
            let words = macros::expand(tree, "");
            let mut outline = Outline::new(&words);
            declarations::list(&outline, &["__global__"]);
            // Even text whose brackets do not match must not make the later steps panic.
            outline.is_sound = true;
            let wanted = launches::instances(&outline);
            for depth in [Depth::Unmentioned, Depth::Unreached] {
                let pruned = Pruned::new(&outline, depth, &wanted, &Rejected::default());
                pruned.reject(0, source.len() / 2, Fault::Lack, &mut Rejected::default());
                let main = tree.render_edited("", &pruned.edits()).main;
                let added = 2 * (main.matches("\n#line ").count() - 1);
                prop_assert!((main.matches('\n').count() - added).abs_diff(before) <= 2);
            }
            Ok(())
        })?;
    }

}

#[test]
fn macros_expand_as_in_c() {
    let cases = [
        ("#define A A + B\n#define B A\nA", "A + A"),
        (
            "#define F(x) x * G\n#define G(x) F(x)\nF(2)(9)",
            "2 * 9 * G",
        ),
        (
            "#define J(a, b) a##b\n#define X 1\nJ(X, y) J(, X) J(J, )(p, q)",
            "Xy 1 J ( p , q )",
        ),
        (
            "#define V(a, ...) f(a, ##__VA_ARGS__)\nV(1) V(1, (2, 3), 4)",
            "f ( 1 ) f ( 1 , ( 2 , 3 ) , 4 )",
        ),
        (
            "#define F(x) x\nF F(\n#if 1 ? 0x10 >> 4 : 0\na\n#elif 1\nb\n#endif\n)",
            "F a",
        ),
        (
            "// a \\\nb\nR\"x(\n#if 0\n)x\" 1'000",
            "R\"x(\n#if 0\n)x\" 1'000",
        ),
    ];
    for (source, expected) in cases {
        assert_eq!(expanded(source), expected);
    }
}

#[test]
fn runaway_macros_and_nesting_end() {
    let doubling: String = (0..60)
        .map(|n| format!("#define M{n} M{0} M{0}\n", n + 1))
        .collect();
    assert!(expanded(&(doubling + "#define M60\nM0")).len() < 1000);
    let (open, close) = ("F(".repeat(2000), ")".repeat(2000));
    assert!(expanded(&format!("#define F(x) x\n{open}a{close}")).contains('a'));
    assert_eq!(
        expanded(&format!("#if {}1\na\n#endif", "(".repeat(100_000))),
        ""
    );
}
