//! A function's basic blocks, and which of them dominate which.

use std::collections::HashMap;
use std::ops::Range;

use crate::{Error, Function, Instruction, Operand, Statement};

/// Statements that run one after another. Only the first can be a label, and only the last can jump.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// Its place in the function's body.
    pub statements: Range<usize>,
    /// The blocks that can run next, in rising order.
    pub successors: Vec<usize>,
    /// The blocks that can run just before, in rising order.
    pub predecessors: Vec<usize>,
}

/// A control-flow graph. Block 0 is the entry, and has no predecessor.
#[derive(Clone, Debug)]
pub struct Cfg {
    blocks: Vec<Block>,
    order: Vec<usize>,
    dominators: Vec<Option<usize>>,
    /// Each block's place in a walk of the dominator tree, and the places of those below it.
    subtrees: Vec<Range<usize>>,
}

fn ends_block(instruction: &Instruction) -> bool {
    matches!(instruction.name(), "bra" | "brx" | "ret" | "exit" | "trap")
}

impl Cfg {
    /// The graph of a function whose labels are unique, as they are after [`Function::make_names_unique`].
    pub fn new(function: &Function) -> Result<Self, Error> {
        let body = function.statements();
        let mut blocks = vec![Block::default()];
        let (mut labels, mut tables) = (HashMap::new(), HashMap::new());
        let mut ended = false;
        for (index, statement) in body.iter().enumerate() {
            if ended || matches!(statement, Statement::Label(_)) {
                blocks.push(Block {
                    statements: index..index,
                    ..Block::default()
                });
            }
            let current = blocks.len() - 1;
            blocks[current].statements.end = index + 1;
            ended =
                matches!(statement, Statement::Instruction(instruction) if ends_block(instruction));
            match statement {
                Statement::Label(label) if labels.insert(label, current).is_some() => {
                    return Err(Error {
                        line: function.line,
                        message: format!("`{}` has two labels `{label}`", function.name),
                    });
                }
                Statement::Targets(label, targets) => {
                    _ = tables.insert(label, &targets.operands[..])
                }
                _ => {}
            }
        }

        for index in 0..blocks.len() {
            let mut successors = Vec::new();
            let mut falls_through = true;
            if let Some(Statement::Instruction(last)) =
                body[blocks[index].statements.clone()].last()
            {
                let unknown = || Error {
                    line: last.line,
                    message: format!("`{last}` jumps to no label of this function"),
                };
                let targets = match (last.name(), &last.operands[..]) {
                    ("bra", target @ [_]) => target,
                    ("brx", [_, Operand::Name(table)]) => *tables.get(table).ok_or_else(unknown)?,
                    ("bra" | "brx", _) => return Err(unknown()),
                    _ => &[],
                };
                for target in targets {
                    let Operand::Name(label) = target else {
                        return Err(unknown());
                    };
                    successors.push(*labels.get(label).ok_or_else(unknown)?);
                }
                falls_through = last.guard.is_some() || !ends_block(last);
            }
            successors.extend((falls_through && index + 1 < blocks.len()).then_some(index + 1));
            successors.sort_unstable();
            successors.dedup();
            successors
                .iter()
                .for_each(|&successor| blocks[successor].predecessors.push(index));
            blocks[index].successors = successors;
        }
        let order = reverse_postorder(&blocks);
        let dominators = dominators(&blocks, &order);
        Ok(Self {
            subtrees: subtrees(&dominators, &order),
            dominators,
            order,
            blocks,
        })
    }

    /// All blocks, in the order of the text.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The blocks that can run, each before its successors except along a loop's back edge.
    pub fn reverse_postorder(&self) -> &[usize] {
        &self.order
    }

    /// The nearest block through which every path to `block` passes. The entry and blocks that never run have none.
    pub fn immediate_dominator(&self, block: usize) -> Option<usize> {
        self.dominators.get(block).copied().flatten()
    }

    /// Whether every path to `block` passes through `dominator`, or they are the same.
    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        let subtrees = self.subtrees.get(dominator).zip(self.subtrees.get(block));
        dominator == block
            || subtrees.is_some_and(|(outer, own)| !own.is_empty() && outer.contains(&own.start))
    }
}

fn reverse_postorder(blocks: &[Block]) -> Vec<usize> {
    let mut seen = vec![false; blocks.len()];
    let mut order = Vec::new();
    let mut path = vec![(0, blocks[0].successors.iter())];
    while let Some((block, successors)) = path.last_mut() {
        if let Some(&next) = successors.rfind(|&&next| !seen[next]) {
            seen[next] = true;
            path.push((next, blocks[next].successors.iter()));
        } else {
            order.push(*block);
            path.pop();
        }
    }
    order.reverse();
    order
}

/// The iterative algorithm of Cooper, Harvey and Kennedy.
fn dominators(blocks: &[Block], order: &[usize]) -> Vec<Option<usize>> {
    let mut rank = vec![0; blocks.len()];
    order
        .iter()
        .enumerate()
        .for_each(|(position, &block)| rank[block] = position);
    let mut dominators = vec![None; blocks.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &order[1..] {
            // The latest come first, or the time would grow as the square of the early returns.
            let known = blocks[block]
                .predecessors
                .iter()
                .rev()
                .copied()
                .filter(|&from| from == 0 || dominators[from].is_some());
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    let later = if rank[a] > rank[b] { &mut a } else { &mut b };
                    *later = dominators[*later].unwrap_or(0);
                }
                a
            });
            changed |= std::mem::replace(&mut dominators[block], common) != common;
        }
    }
    dominators
}

fn subtrees(dominators: &[Option<usize>], order: &[usize]) -> Vec<Range<usize>> {
    let mut sizes = vec![1; dominators.len()];
    for &block in order.iter().rev() {
        dominators[block]
            .into_iter()
            .for_each(|parent| sizes[parent] += sizes[block]);
    }
    // Each grows as its children take their places.
    let mut subtrees = vec![0..0; dominators.len()];
    for &block in order {
        let start = dominators[block].map_or(0, |parent| {
            subtrees[parent].end += sizes[block];
            subtrees[parent].end - sizes[block]
        });
        subtrees[block] = start..start + 1;
    }
    subtrees
}
