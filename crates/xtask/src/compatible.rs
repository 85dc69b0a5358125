//! Keeps newer headers from breaking programs that were written against the bindings.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

/// Fails if `new` lacks or changes a name, signature or record that `old` has.
pub fn check(old: &str, new: &str) -> Result<()> {
    let (old, new) = (promises(old), promises(new));
    let lost = Vec::from_iter(old.difference(&new).map(String::as_str));
    ensure!(
        lost.is_empty(),
        "these would be lost or changed; keep each, and give its new form a new name:\n{}",
        lost.join("\n")
    );
    Ok(())
}

/// A record counts whole, since a new field breaks its literals. Values do not count, since those
/// such as `CUDA_VERSION` move with each release.
fn promises(bindings: &str) -> BTreeSet<String> {
    let mut promises = BTreeSet::new();
    let mut lines = bindings.lines().filter(|line| !line.starts_with("//"));
    while let Some(line) = lines.next() {
        let promise = match line.split_once(" = ") {
            Some((name, _)) if !line.starts_with("pub type") => name.to_owned(),
            _ if line.starts_with("c_record!") => {
                let fields = lines.by_ref().take_while(|&line| line != "}");
                line.to_owned() + &String::from_iter(fields)
            }
            _ => line.to_owned(),
        };
        promises.insert(promise);
    }
    promises
}

#[cfg(test)]
mod tests {
    use super::check;

    const OLD: &str = "pub const VERSION: u32 = 1;\npub type Id = u32;\n\
        c_record! { #[repr(C)] struct Pair;\n    a: u32,\n}\n\
        c_functions! {\n    0 run(id: Id) -> u32;\n}\n";

    #[test]
    fn only_additions_and_new_values_pass() {
        let passes = |from, to| check(OLD, &OLD.replace(from, to)).is_ok();
        assert!(passes("= 1;", "= 2;\npub const NEW: u32 = 3;"));
        assert!(!passes("VERSION", "RELEASE"));
        assert!(!passes("Id = u32", "Id = u64"));
        assert!(!passes("a: u32,", "a: u32,\n    b: u32,"));
        assert!(!passes("id: Id", "id: Id, more: Id"));
    }
}
