//! Takes the host's code out of a CUDA source, since NVRTC compiles only the device's.
//!
//! Kernels, device variables and device functions that another unit could call are kept. So is any
//! declaration whose name kept code mentions, in whatever namespace. Going by names keeps too much
//! and never too little: all overloads of a function stay together, so the compiler picks the one
//! that nvcc would.
//!
//! What is kept in excess may be host code that NVRTC cannot compile, such as a host overload of a
//! device function. The caller then [rejects](Pruned::reject) the declaration that holds the error,
//! and prunes again. Only what cannot silently change a kernel's meaning can be rejected.

mod reach;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::edits::{Edits, Fate};
use crate::macros::Span;
use crate::outline::{Item, Kind, Outline};

/// How much to take out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    Nothing,
    /// Only the host's functions and variables that nothing else mentions. This serves code that
    /// nvcc would refuse, in which kernels use declarations that are not marked `__device__`.
    Unmentioned,
    /// All that device code does not reach.
    Unreached,
}

/// How much of a declaration is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Keep {
    Nothing,
    /// An unusable constructor or virtual function in its place. Each can change a class's layout.
    Placeholder,
    /// A member function without its body.
    Signature,
    Whole,
}

/// The declarations that the compiler could not take.
#[derive(Clone, Default, PartialEq)]
pub struct Rejected {
    /// The most that is to be kept of each.
    ceilings: HashMap<usize, Keep>,
    /// Whether to make each `const float` a `constexpr`. With nvcc, one can be computed from another.
    folds_floats: bool,
}

/// What kind of error a compiler reported.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// A name is unknown, or a value needs the host to compute it.
    Lack,
    /// The same, in a source that includes a host library, whose types are all unknown.
    LackOfLibrary,
    Other,
}

/// A declaration that was rejected.
pub struct Rejection<'a> {
    /// The names that are now undeclared. A host function has none, since nothing could use it.
    pub names: &'a [&'a str],
    /// Whether it was an overload or specialisation for the device, of which the user should hear.
    pub is_notable: bool,
}

pub struct Pruned<'a> {
    outline: &'a Outline<'a>,
    /// For each item.
    keeps: Vec<Keep>,
    /// For each word.
    fates: Vec<Fate>,
    mentioned: HashSet<&'a str>,
    called: HashSet<&'a str>,
    folds_floats: bool,
}

impl<'a> Pruned<'a> {
    /// `wanted` has more code to keep declarations for, such as the names of template instances.
    pub fn new(
        outline: &'a Outline<'a>,
        depth: Depth,
        wanted: &'a [String],
        rejected: &Rejected,
    ) -> Self {
        let depth = if outline.is_sound {
            depth
        } else {
            Depth::Nothing
        };
        let reach::Reached {
            keeps,
            mentioned,
            called,
        } = reach::search(outline, depth, wanted, rejected);
        let mut fates = vec![Fate::Stays; outline.tokens.len()];
        // A class comes before its members, which are only ever cut further.
        for (index, (item, keep)) in outline.items.iter().zip(&keeps).enumerate() {
            if item
                .parent
                .is_some_and(|parent| keeps[parent] == Keep::Nothing)
            {
                continue;
            }
            let (start, text) = match (keep, item.body) {
                (Keep::Whole, _) | (Keep::Signature, None) => (item.range.end, None),
                (Keep::Signature, Some(body)) => (body, Some(";".to_owned())),
                (Keep::Placeholder, _) => (item.range.start, Some(placeholder(item, index))),
                (Keep::Nothing, _) => (item.range.start, None),
            };
            fates[start..item.range.end].fill(Fate::Goes);
            if let Some(text) = text {
                fates[start] = Fate::Becomes(text.into());
            }
            if rejected.folds_floats && *keep == Keep::Whole && is_const_float(item) {
                let word = item.range.clone().find(|&at| outline.token(at) == "const");
                word.into_iter()
                    .for_each(|at| fates[at] = Fate::Becomes("constexpr".into()));
            }
            if item.is_marked_host() && depth == Depth::Unreached {
                let marks = (item.range.start..start).filter(|&at| outline.token(at) == "__host__");
                marks.for_each(|at| fates[at] = Fate::Goes);
            }
        }
        Self {
            outline,
            keeps,
            fates,
            mentioned,
            called,
            folds_floats: rejected.folds_floats,
        }
    }

    pub fn edits(&self) -> Edits {
        match self.fates.iter().all(|fate| *fate == Fate::Stays) {
            true => Edits::default(),
            false => Edits::new(self.outline.words, &self.fates),
        }
    }

    /// The tokens that are kept.
    pub fn tokens(&self) -> impl Iterator<Item = &'a str> {
        let kept = self.outline.tokens.iter().zip(&self.fates);
        kept.filter(|(_, fate)| **fate == Fate::Stays)
            .map(|(token, _)| *token)
    }

    /// Every name in the kept and the wanted code.
    pub fn mentioned(&self) -> &HashSet<&'a str> {
        &self.mentioned
    }

    /// Where a declaration of this name was that is left out.
    pub fn left_out(&self, name: &str) -> Option<Span> {
        let mut items = self.outline.items.iter().zip(&self.keeps);
        let (item, _) = items.find(|(item, keep)| {
            let is_in_kept_code = item
                .parent
                .is_none_or(|parent| self.keeps[parent] == Keep::Whole);
            **keep == Keep::Nothing && is_in_kept_code && item.names.contains(&name)
        })?;
        Some(self.outline.words[item.name_at].origin)
    }

    /// Where `name` first is in the kept code among these bytes of a file, or else where that code starts.
    pub fn find_kept(&self, file: usize, bytes: Range<usize>, name: Option<&str>) -> usize {
        let words = self.outline.words.iter().zip(&self.fates);
        let mut kept = words.filter_map(|(word, fate)| {
            let start = word.origin.start as usize;
            let is_inside = word.origin.file as usize == file && bytes.contains(&start);
            (is_inside && *fate == Fate::Stays).then_some((start, &*word.text))
        });
        let named = kept.clone().find(|&(_, text)| Some(text) == name);
        named
            .or(kept.next())
            .map_or(bytes.start, |(start, _)| start)
    }

    /// Notes that the declaration at a byte of a file is to be cut, if it can be spared.
    pub fn reject(
        &self,
        file: usize,
        offset: usize,
        fault: Fault,
        rejected: &mut Rejected,
    ) -> Option<Rejection<'a>> {
        let Outline { items, words, .. } = self.outline;
        let is_before = |at: usize| {
            words[at].origin.file as usize == file && words[at].origin.start as usize <= offset
        };
        let is_after = |at: usize| {
            words[at].origin.file as usize == file && words[at].origin.end as usize > offset
        };
        // From the end, a member comes before its class. One macro may have made several items.
        let holders = items.iter().enumerate().rev().filter(|(index, item)| {
            self.keeps[*index] != Keep::Nothing
                && !item.range.is_empty()
                && is_before(item.range.start)
                && is_after(item.range.end - 1)
        });
        let mut passed_member_of = None;
        for (index, item) in holders {
            if is_const_float(item) && !self.folds_floats {
                rejected.folds_floats = true;
                return Some(Rejection {
                    names: &[],
                    is_notable: false,
                });
            }
            let is_in_head = item.body.is_none_or(|body| !is_before(body));
            match self.spare(item, self.keeps[index], is_in_head, fault) {
                Some((keep, rejection))
                    if passed_member_of != Some(index) || fault != Fault::Other =>
                {
                    let ceiling = rejected.ceilings.entry(index).or_insert(keep);
                    *ceiling = keep.min(*ceiling);
                    return Some(rejection);
                }
                _ => passed_member_of = item.parent,
            }
        }
        None
    }

    /// What can still be kept of a declaration that holds an error.
    fn spare(
        &self,
        item: &'a Item<'a>,
        now: Keep,
        is_in_head: bool,
        fault: Fault,
    ) -> Option<(Keep, Rejection<'a>)> {
        let quiet = |names| Rejection {
            names,
            is_notable: false,
        };
        if item.is_host_function() {
            let keep = match () {
                _ if item.parent.is_none() || !reach::is_implicit(item) => Keep::Nothing,
                _ if now == Keep::Whole && !is_in_head => Keep::Signature,
                _ if now > Keep::Placeholder
                    && (item.is_constructor || reach::is_virtual(item)) =>
                {
                    Keep::Placeholder
                }
                _ => Keep::Nothing,
            };
            return Some((keep, quiet(&[])));
        }
        // CUTLASS announces `std::tuple_size` for NVRTC, and so does libcu++, in another form.
        if item.is_forward && self.outline.scopes[item.scope] == "std::" {
            return Some((Keep::Nothing, quiet(&[])));
        }
        if fault == Fault::Other || item.has("__global__") {
            return None;
        }
        // Without one of these the compiler might pick another, so only the lack of a type that it
        // is declared for counts.
        if item.kind == Kind::Function || item.is_specialisation {
            let is_unused = item.parent.is_some()
                && !reach::is_implicit(item)
                && !self.called.contains(item.name());
            let is_foreign = is_in_head && fault == Fault::LackOfLibrary;
            let rejection = Rejection {
                names: &[],
                is_notable: !is_unused,
            };
            return (is_unused || is_foreign).then_some((Keep::Nothing, rejection));
        }
        // If it is needed, its name will be missed, unless it hides one of an outer namespace.
        let scope = &self.outline.scopes[item.scope];
        let is_outer = |other: &&Item| {
            let own = &self.outline.scopes[other.scope];
            other.parent.is_none() && own != scope && scope.starts_with(own)
        };
        let names: HashSet<_> = item.names.iter().collect();
        let mut outer_names = self
            .outline
            .items
            .iter()
            .filter(is_outer)
            .flat_map(|other| &other.names);
        let is_named = scope
            .rsplit("::")
            .nth(1)
            .is_some_and(|name| self.mentioned.contains(name));
        let mut kept = self
            .outline
            .items
            .iter()
            .zip(&self.keeps)
            .filter(|(_, keep)| **keep != Keep::Nothing);
        let is_seen = is_named
            || kept.any(|(other, _)| {
                let is_inside = self.outline.scopes[other.scope].starts_with(scope);
                is_inside
                    && other.parent.is_none()
                    && other.range != item.range
                    && !other.is_host_function()
            });
        let hides = is_seen && outer_names.any(|name| names.contains(name));
        (!item.is_device() && !hides).then_some((Keep::Nothing, quiet(&item.names)))
    }
}

fn is_const_float(item: &Item) -> bool {
    let is_plain = item.kind == Kind::Variable && item.is_constant && !item.is_device();
    is_plain
        && item.has_any(&["float", "double"])
        && !item.has_any(&["constexpr", "extern"])
        && item.qualifiers.is_empty()
}

fn placeholder(item: &Item, index: usize) -> String {
    match item.is_constructor {
        true => format!("explicit {}(char (*)[{index}]);", item.name()),
        false => format!("virtual void __kiln_left_out_{index}() {{}}"),
    }
}
