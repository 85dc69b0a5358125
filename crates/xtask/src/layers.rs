//! Checks that the library's imports point down its layers, and that the upper ones rarely name a
//! backend. It reads every path that starts at `crate` or climbs there, in macros too.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use proc_macro2::{TokenStream, TokenTree};

/// From the bottom up, each with its modules.
const LAYERS: [(&str, &[&str]); 4] = [
    (
        "vocabulary",
        &[
            "cache",
            "error",
            "format",
            "ranges",
            "sync",
            "trace",
            "track",
            "vocabulary",
            "workers",
        ],
    ),
    ("backends", &["backend"]),
    (
        "core",
        &[
            "build", "checked", "device", "kernel", "launch", "memory", "resource", "stream",
        ],
    ),
    ("features", &["graph", "interop", "open", "profile"]),
];
const BACKENDS: usize = 1;
const BACKEND_NAMES: [&str; 4] = ["Cuda", "OpenCl", "cuda", "opencl"];
const MOST_MENTIONS: usize = 20;

fn layer_of(module: &str) -> Option<usize> {
    LAYERS
        .iter()
        .position(|(_, modules)| modules.contains(&module))
}

pub fn check(source: &Path) -> Result<()> {
    let homes = homes(&fs::read_to_string(source.join("lib.rs"))?)?;
    let (mut faults, mut mentions) = (Vec::new(), Vec::new());
    for path in files(source)? {
        let relative = path.strip_prefix(source)?.with_extension("");
        let parts = relative.iter().filter_map(|part| part.to_str());
        let module: Vec<_> = parts.filter(|&part| part != "mod").collect();
        if module == ["lib"] {
            continue;
        }
        let (name, words) = (relative.display(), words(&fs::read_to_string(&path)?)?);
        let own = layer_of(module[0]).with_context(|| format!("{name} is in no layer"))?;
        for (item, layer) in upward(&words, module.len(), own, &homes) {
            let (own, layer) = (LAYERS[own].0, LAYERS[layer].0);
            faults.push(format!(
                "{name}.rs, in the {own}, uses `{item}` of the {layer}"
            ));
        }
        if own > BACKENDS {
            let named = words
                .iter()
                .filter(|word| BACKEND_NAMES.contains(&word.as_str()));
            mentions.extend(named.map(|word| format!("{name}.rs: {word}")));
        }
    }
    ensure!(
        faults.is_empty(),
        "imports must point down:\n{}",
        faults.join("\n")
    );
    ensure!(
        mentions.len() <= MOST_MENTIONS,
        "over {MOST_MENTIONS} mentions of a backend above `backend`; ask for a named fact:\n{}",
        mentions.join("\n")
    );
    println!(
        "all imports point down; {} mentions of a backend above them",
        mentions.len()
    );
    Ok(())
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(files(&path)?);
        } else if path.extension() == Some("rs".as_ref()) {
            found.push(path);
        }
    }
    Ok(found)
}

/// The code's tokens, with brackets and without comments or literals.
fn words(code: &str) -> Result<Vec<String>> {
    fn flatten(tokens: TokenStream, words: &mut Vec<String>) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => {
                    words.push("(".into());
                    flatten(group.stream(), words);
                    words.push(")".into());
                }
                TokenTree::Literal(_) => {}
                other => words.push(other.to_string()),
            }
        }
    }
    let mut words = Vec::new();
    flatten(
        code.parse().map_err(|error| anyhow!("{error}"))?,
        &mut words,
    );
    Ok(words)
}

/// The first name of each path that `words` start with: one, or all of a list in brackets.
fn heads(words: &[String]) -> Vec<&str> {
    let (mut depth, mut heads) = (0, Vec::new());
    for (index, word) in words.iter().enumerate() {
        match word.as_str() {
            "(" => depth += 1,
            ")" => depth -= 1,
            _ if index == 0 || depth == 1 && ["(", ","].contains(&words[index - 1].as_str()) => {
                heads.push(word.as_str())
            }
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    heads
}

/// The layer of each item that lib.rs exports.
fn homes(root: &str) -> Result<HashMap<String, usize>> {
    let (words, mut homes) = (
        words(root)?,
        HashMap::from([("prelude".into(), LAYERS.len() - 1)]),
    );
    for (index, pair) in words.windows(2).enumerate() {
        if let Some(layer) = layer_of(&pair[1]).filter(|_| pair[0] == "use") {
            homes.extend(
                heads(&words[index + 4..])
                    .into_iter()
                    .map(|item| (item.into(), layer)),
            );
        }
    }
    Ok(homes)
}

/// What a module that lies `depth` below the root, in layer `own`, names of higher layers.
fn upward<'a>(
    words: &'a [String],
    depth: usize,
    own: usize,
    homes: &HashMap<String, usize>,
) -> Vec<(&'a str, usize)> {
    let climb = ["super", ":", ":"].repeat(depth);
    let starts = (0..words.len()).flat_map(|index| {
        let prefixes = [&["crate", ":", ":"][..], &climb];
        let rest = &words[index..];
        prefixes.map(|prefix| {
            (rest.len() > prefix.len() && rest[..prefix.len()] == *prefix)
                .then(|| &rest[prefix.len()..])
        })
    });
    let layer = |item| Some((item, layer_of(item).or_else(|| homes.get(item).copied())?));
    let named = starts.flatten().flat_map(heads).filter_map(layer);
    named.filter(|&(_, layer)| layer > own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_name_a_higher_layer_is_found() -> Result<()> {
        let homes = homes(
            "pub use graph::{Graph, Recorder}; pub use error::Error; pub use device::Device;",
        )?;
        for (code, expected) in [
            (
                "use crate::{Error, error::{graph, bail}}; // crate::graph",
                &[][..],
            ),
            (
                "use crate::{Error, Recorder, memory::{View, Window}};",
                &["Recorder", "memory"],
            ),
            (
                "fn f() { m!(crate::Device::best(), $crate::graph::x); }",
                &["Device", "graph"],
            ),
            (
                "use super::stream; use super::super::launch::Dims;",
                &["launch"],
            ),
        ] {
            let words = words(code)?;
            let found = upward(&words, 2, BACKENDS, &homes);
            assert_eq!(
                found.iter().map(|(item, _)| *item).collect::<Vec<_>>(),
                expected
            );
        }
        Ok(())
    }
}
