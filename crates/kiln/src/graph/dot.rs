//! A graph as Graphviz text.

use crate::vocabulary::Base;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use super::Graph;
use super::edges::{self, Plan};
use super::order::{InOrder, outdated, steps_to_watch};
use super::step::{Held, Op, Step};

/// A node lists at most this many of the buffers that it uses.
const LISTED_USES: usize = 40;

impl Graph {
    /// The nodes and edges in Graphviz's DOT language, with kernel names and buffer labels. Each
    /// edge is labelled with its reason.
    ///
    /// Where kiln replays the steps one by one, the edges show what could run side by side.
    pub fn to_dot(&self) -> String {
        // An address may have been taken since the edges were last found.
        let mut steps = Cow::Borrowed(&self.steps);
        for index in outdated(&self.steps, &steps_to_watch(&self.steps)) {
            steps.to_mut()[index].heed_addresses();
        }
        let mut dot = Dot {
            steps: &steps,
            text: "digraph kiln {\n  node [shape=box];\n".into(),
            unlabelled: HashMap::new(),
        };
        dot.add(&edges::plan(&steps, 0), "n");
        dot.text + "}\n"
    }
}

struct Dot<'a> {
    steps: &'a [Step],
    text: String,
    unlabelled: HashMap<usize, usize>,
}

/// All that a node touches, its body included. A join touches nothing.
#[derive(Default)]
struct Footprint<'a> {
    in_order: Option<InOrder>,
    uses: Vec<&'a Held>,
    by_resource: HashMap<usize, Vec<&'a Held>>,
    /// The resource that stands for its kernel's variables.
    variables: Option<usize>,
    is_test: bool,
}

impl<'a> Footprint<'a> {
    fn new(steps: &'a [Step]) -> Self {
        let whole = &steps[..steps[0].extent()];
        let uses: Vec<_> = whole.iter().flat_map(|step| &step.uses).collect();
        let mut by_resource = HashMap::<_, Vec<_>>::new();
        (uses.iter()).for_each(|&held| by_resource.entry(held.key()).or_default().push(held));
        let variables = match &steps[0].op {
            Op::Launch(kernel, _) => kernel.variables().map(|used| Held::new(used).key()),
            _ => None,
        };
        Self {
            in_order: whole.iter().find_map(|step| step.in_order),
            uses,
            by_resource,
            variables,
            is_test: matches!(steps[0].op, Op::Test { .. }),
        }
    }

    /// One of its uses, and one of `other`'s that conflicts with it.
    fn conflict(&self, other: &Self) -> Option<(&'a Held, &'a Held)> {
        if self.uses.len() > other.uses.len() {
            return other.conflict(self).map(|(theirs, own)| (own, theirs));
        }
        self.uses.iter().find_map(|&own| {
            let theirs = other.by_resource.get(&own.key())?;
            Some((own, *theirs.iter().find(|held| held.conflicts_with(own))?))
        })
    }
}

impl<'a> Dot<'a> {
    fn add(&mut self, plan: &Plan, prefix: &str) {
        let steps: &'a [Step] = self.steps;
        let mut footprints: Vec<Footprint<'a>> = Vec::new();
        // Writing to a `String` cannot fail.
        for (index, node) in plan.0.iter().enumerate() {
            let name = format!("{prefix}{index}");
            let label = node
                .step
                .map_or("join".into(), |step| self.label(&steps[step]));
            let _ = writeln!(self.text, "  {name} [label=\"{label}\"];");
            let own = node
                .step
                .map(|step| Footprint::new(&steps[step..]))
                .unwrap_or_default();
            for &earlier in &node.after {
                let reason = escape(&self.reason(&footprints[earlier as usize], &own));
                let _ = writeln!(self.text, "  edge [label=\"{reason}\"];");
                let _ = writeln!(self.text, "  {prefix}{earlier} -> {name};");
            }
            footprints.push(own);
            if !node.body.0.is_empty() {
                let _ = writeln!(self.text, "  subgraph cluster_{name} {{");
                self.add(&node.body, &format!("{name}_"));
                let _ = writeln!(self.text, "  }}\n  edge [label=\"body\"];");
                let _ = writeln!(self.text, "  {name} -> {name}_0 [style=dashed];");
            }
        }
    }

    fn reason(&mut self, earlier: &Footprint<'_>, later: &Footprint<'_>) -> String {
        let Some((first, second)) = earlier.conflict(later) else {
            let in_order = later.in_order.or(earlier.in_order);
            return in_order.map_or("join".into(), |why| why.to_string());
        };
        if earlier.is_test && first.write {
            return "decision".into();
        }
        if [earlier.variables, later.variables].contains(&Some(first.key())) {
            return "the module's variables".into();
        }
        let (old, new) = (self.name(first), self.name(second));
        match (first.write, second.write) {
            _ if buffer_key(first) != buffer_key(second) => {
                format!("{new} reuses the memory of {old}")
            }
            (true, false) => format!("reads {new}"),
            (true, true) => format!("writes {new} again"),
            (false, _) => format!("overwrites {new}"),
        }
    }

    fn name(&mut self, held: &Held) -> String {
        let buffer = held.temporary.as_ref().unwrap_or(&held.resource);
        buffer.label().unwrap_or_else(|| {
            let next = self.unlabelled.len();
            format!(
                "#{}",
                self.unlabelled.entry(buffer_key(held)).or_insert(next)
            )
        })
    }

    fn label(&mut self, step: &Step) -> String {
        let (title, uses) = match &step.op {
            Op::Launch(kernel, launch) => {
                let geometry = &launch.geometry;
                let (grid, block) = (geometry.show(geometry.grid), geometry.show(geometry.block));
                let label = step.label.as_ref().map(|label| format!("{label}: "));
                let (label, name) = (label.unwrap_or_default(), kernel.name());
                (
                    format!("{label}{name} [{grid} blocks of {block}]"),
                    &step.uses[..],
                )
            }
            Op::Copy(copy) => match (copy.to.base, copy.from.base) {
                (Base::Host(_), _) => ("download".into(), &step.uses[..]),
                (_, Base::Host(_)) => ("upload".into(), &step.uses[..]),
                _ => ("copy".into(), &step.uses[..]),
            },
            Op::Fill(_) => ("fill".into(), &step.uses[..]),
            Op::Call(_) => ("callback".into(), &step.uses[..]),
            Op::Foreign(_) => ("captured".into(), &step.uses[..]),
            Op::Barrier => ("barrier".into(), &[][..]),
            Op::Test { .. } => ("test".into(), &step.uses[..1]),
            Op::Branch { repeats, .. } => (if *repeats { "while" } else { "if" }.into(), &[][..]),
        };
        let mut label = escape(&title);
        for held in uses.iter().take(LISTED_USES) {
            let verb = if held.write { "writes" } else { "reads" };
            label += &format!("\\n{verb} {}", escape(&self.name(held)));
        }
        if uses.len() > LISTED_USES {
            label += &format!("\\nand {} more", uses.len() - LISTED_USES);
        }
        label
    }
}

/// Tells buffers apart, also temporaries that share their memory.
fn buffer_key(held: &Held) -> usize {
    Arc::as_ptr(held.temporary.as_ref().unwrap_or(&held.resource)).addr()
}

/// Inside quotes, Graphviz still reads backslash escapes and HTML entities.
fn escape(text: &str) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('\\', "\\\\")
        .replace('"', "\\\"");
    text.replace(char::is_control, " ")
}
