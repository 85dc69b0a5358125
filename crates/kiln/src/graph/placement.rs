//! Gives temporaries their memory, so that sharing it adds no order between independent work.
//!
//! The edges are first found as if each temporary had memory of its own. A temporary then takes a
//! *block* whose last *tenant* is finished, by those edges, before its own work starts. A search
//! back from there finds one, within a budget. A fill waits for nothing, so a temporary's work
//! starts with what follows its fills.
//!
//! A wrong choice could only cost parallelism: tenants never overlap in the recording's order,
//! and the graph's real edges are found afterwards from the blocks.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

use super::edges::{self, Plan};
use super::step::{Held, Op, Step};
use super::temporaries::{Made, StandIns};
use crate::resource::Resource;
use crate::sync::{Mutex, lock};
use crate::vocabulary::MemoryHandle;
use crate::{Result, Stream};

/// The edges that one search for a free block may follow.
const SEARCH_BUDGET: usize = 4096;
/// How many earlier uses of a temporary a new one is compared with.
const RECENT_USES: usize = 32;

/// The blocks of the graphs that share it, each with its size. The graphs own them.
#[derive(Default)]
pub(super) struct Pool(Mutex<Vec<(Weak<Resource>, usize)>>);

/// Replaces every stand-in in `steps` with real memory.
pub(super) fn place(
    steps: &mut [Step],
    made: Vec<Made>,
    pool: &Pool,
    stream: &Stream,
) -> Result<()> {
    if made.is_empty() {
        return Ok(());
    }
    let stand_ins = StandIns::new(&made);
    let mut places: Vec<_> = made.iter().map(|made| made.memory.clone()).collect();
    if places.iter().any(Option::is_none) {
        let sharing = Sharing {
            steps,
            made: &made,
            stand_ins: &stand_ins,
        };
        let blocks = sharing.blocks(&edges::plan(steps, 0), None);
        for (block, memory) in pool.provide(blocks, steps, stream)? {
            (block.temporaries.iter()).for_each(|&index| places[index] = Some(memory.clone()));
        }
    }
    for step in steps {
        let mut moves = SmallVec::<[(MemoryHandle, MemoryHandle); 8]>::new();
        for held in &mut step.uses {
            let Some(index) = stand_ins.find(held) else {
                continue;
            };
            let Some(place) = places[index].clone() else {
                continue;
            };
            let stand_in = std::mem::replace(&mut held.resource, place);
            if made[index].memory.is_none() {
                let ends = [stand_in.handle, held.resource.handle];
                moves.push(ends.into());
                // A kernel's argument has the offset in it.
                if stream.device().facts().has_addresses {
                    let at = |end: MemoryHandle| {
                        MemoryHandle::from_address(end.address() + held.offset as u64)
                    };
                    moves.push(ends.map(at).into());
                }
                held.temporary = Some(stand_in);
            }
        }
        if !moves.is_empty() {
            let moved = |old| moves.iter().find(|(from, _)| *from == old);
            step.op
                .move_buffers(|old| moved(old).map_or(old, |&(_, new)| new));
        }
    }
    Ok(())
}

/// Memory for temporaries that are never alive at once.
struct Block {
    bytes: usize,
    temporaries: Vec<usize>,
}

impl Pool {
    /// Finds memory for each block: the smallest of the pool's that fits, or new memory.
    fn provide(
        &self,
        mut blocks: Vec<Block>,
        steps: &[Step],
        stream: &Stream,
    ) -> Result<Vec<(Block, Arc<Resource>)>> {
        // A graph that was added to this one may come from the same pool, and keeps its blocks.
        let taken: HashSet<_> = (steps.iter().flat_map(|step| &step.uses).map(Held::key)).collect();
        let mut free = BTreeMap::new();
        let mut pool = lock(&self.0);
        pool.retain(|(memory, _)| memory.strong_count() > 0);
        for (age, (memory, bytes)) in pool.iter().enumerate() {
            if !taken.contains(&memory.as_ptr().addr()) {
                free.insert((*bytes, age), memory.clone());
            }
        }
        drop(pool);

        blocks.sort_by_key(|block| std::cmp::Reverse(block.bytes));
        let provide = |block: Block| {
            let fit = free.range((block.bytes, 0)..).next().map(|(&key, _)| key);
            if let Some(memory) = fit.and_then(|key| free.remove(&key)?.upgrade()) {
                return Ok((block, memory));
            }
            let memory = (stream.device().allocator()).allocate(&stream.queue, block.bytes)?;
            lock(&self.0).push((Arc::downgrade(&memory), block.bytes));
            Ok((block, memory))
        };
        blocks.into_iter().map(provide).collect()
    }
}

/// What wants a block: a temporary, or all that share one inside a loop or a branch.
struct Tenant<'a> {
    block: Block,
    /// The nodes of its first and last use.
    first: usize,
    last: usize,
    /// The nodes at which its work starts.
    starts: SmallVec<[usize; 2]>,
    visits: Vec<Visit<'a>>,
}

/// One use of a tenant.
struct Visit<'a> {
    node: usize,
    /// `None` stands for a write of all of it.
    held: Option<&'a Held>,
    is_fill: bool,
    /// Whether another node's use runs after this one.
    is_followed: bool,
}

impl<'a> Tenant<'a> {
    fn new(block: Block, node: usize) -> Self {
        Self {
            block,
            first: node,
            last: node,
            starts: SmallVec::new(),
            visits: Vec::new(),
        }
    }

    fn visit(&mut self, node: usize, held: Option<&'a Held>, is_fill: bool) {
        let mut is_start = !is_fill && self.starts.last() != Some(&node);
        for earlier in self.visits.iter_mut().rev().take(RECENT_USES) {
            if (earlier.held.zip(held)).is_none_or(|(earlier, held)| earlier.conflicts_with(held)) {
                earlier.is_followed |= earlier.node != node;
                is_start &= earlier.is_fill;
            }
        }
        if is_start && self.starts.len() < RECENT_USES {
            self.starts.push(node);
        }
        self.last = node;
        self.visits.push(Visit {
            node,
            held,
            is_fill,
            is_followed: false,
        });
    }

    /// The nodes after which it is finished, each once.
    fn ends(&self) -> Vec<usize> {
        let open = self.visits.iter().filter(|visit| !visit.is_followed);
        let mut ends: Vec<_> = open.map(|visit| visit.node).collect();
        ends.dedup();
        ends
    }
}

struct Sharing<'a> {
    steps: &'a [Step],
    made: &'a [Made],
    stand_ins: &'a StandIns,
}

impl<'a> Sharing<'a> {
    /// The blocks for what was made in `scope`, whose nodes are `plan`, and in the scopes inside it.
    fn blocks(&self, plan: &Plan, scope: Option<usize>) -> Vec<Block> {
        let mut vacancies = Vacancies::new(plan);
        for tenant in self.tenants(plan, scope) {
            vacancies.house(tenant);
        }
        vacancies
            .blocks
            .into_iter()
            .map(|(block, _)| block)
            .collect()
    }

    /// In the order of their first uses.
    fn tenants(&self, plan: &Plan, scope: Option<usize>) -> Vec<Tenant<'a>> {
        let (mut tenants, mut tenant_of) = (Vec::new(), HashMap::new());
        for (node, planned) in plan.0.iter().enumerate() {
            let Some(index) = planned.step else { continue };
            let step = &self.steps[index];
            if let Op::Branch { .. } = step.op {
                for block in self.blocks(&planned.body, Some(index)) {
                    let mut tenant = Tenant::new(block, node);
                    tenant.visit(node, None, false);
                    tenants.push(tenant);
                }
            }
            let whole = &self.steps[index..index + step.extent()];
            for held in whole.iter().flat_map(|step| &step.uses) {
                let is_ours = |&temporary: &usize| {
                    let made = &self.made[temporary];
                    made.memory.is_none() && made.scope == scope
                };
                let Some(temporary) = self.stand_ins.find(held).filter(is_ours) else {
                    continue;
                };
                let tenant = *tenant_of.entry(temporary).or_insert_with(|| {
                    let (bytes, temporaries) = (self.made[temporary].bytes, vec![temporary]);
                    tenants.push(Tenant::new(Block { bytes, temporaries }, node));
                    tenants.len() - 1
                });
                tenants[tenant].visit(node, Some(held), matches!(step.op, Op::Fill(_)));
            }
        }
        tenants
    }
}

/// A tenant's time in a block.
struct Tenancy {
    block: usize,
    last: usize,
    ends: usize,
}

/// The blocks of one scope, and where in its plan they become free.
struct Vacancies<'p> {
    plan: &'p Plan,
    /// Each with its latest tenancy.
    blocks: Vec<(Block, usize)>,
    tenancies: Vec<Tenancy>,
    /// For each node, the tenancies that it is an end of.
    ending_at: Vec<SmallVec<[usize; 2]>>,
    /// For each node, the search that last reached it.
    reached_by: Vec<usize>,
    searches: usize,
}

impl<'p> Vacancies<'p> {
    fn new(plan: &'p Plan) -> Self {
        Self {
            plan,
            blocks: Vec::new(),
            tenancies: Vec::new(),
            ending_at: vec![SmallVec::new(); plan.0.len()],
            reached_by: vec![0; plan.0.len()],
            searches: 0,
        }
    }

    fn house(&mut self, tenant: Tenant<'_>) {
        let (&start, other_starts) = (tenant.starts.split_first()).unwrap_or((&tenant.first, &[]));
        let free_for_others: Vec<HashSet<usize>> = (other_starts.iter())
            .map(|&start| {
                let mut free = HashSet::new();
                self.search(start, &tenant, |block| !free.insert(block));
                free
            })
            .collect();
        let suits_all = |block| free_for_others.iter().all(|free| free.contains(&block));
        let found = self.search(start, &tenant, suits_all);

        let (tenancy, ends) = (self.tenancies.len(), tenant.ends());
        (ends.iter()).for_each(|&end| self.ending_at[end].push(tenancy));
        self.tenancies.push(Tenancy {
            block: found.unwrap_or(self.blocks.len()),
            last: tenant.last,
            ends: ends.len(),
        });
        match found.map(|index| &mut self.blocks[index]) {
            Some((block, latest)) => {
                block.bytes = block.bytes.max(tenant.block.bytes);
                block.temporaries.extend(tenant.block.temporaries);
                *latest = tenancy;
            }
            None => self.blocks.push((tenant.block, tenancy)),
        }
    }

    /// Offers `accept` the blocks of about the tenant's size that are free when `start` runs,
    /// nearest first, and returns the one that it takes.
    fn search(
        &mut self,
        start: usize,
        tenant: &Tenant<'_>,
        mut accept: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        self.searches += 1;
        let (mut frontier, mut budget) = (VecDeque::from([start]), SEARCH_BUDGET);
        let mut ends_seen = HashMap::new();
        while let Some(node) = frontier.pop_front() {
            for earlier in self.plan.0[node]
                .after
                .iter()
                .map(|&earlier| earlier as usize)
            {
                budget = budget.checked_sub(1)?;
                if std::mem::replace(&mut self.reached_by[earlier], self.searches) == self.searches
                {
                    continue;
                }
                frontier.push_back(earlier);
                for &index in &self.ending_at[earlier] {
                    budget = budget.checked_sub(1)?;
                    let tenancy = &self.tenancies[index];
                    let (block, latest) = &self.blocks[tenancy.block];
                    let (has, needs) = (block.bytes, tenant.block.bytes);
                    if *latest == index
                        && tenancy.last < tenant.first
                        && has.abs_diff(needs) <= has.min(needs)
                    {
                        let seen = ends_seen.entry(index).or_insert(0);
                        *seen += 1;
                        if *seen == tenancy.ends && accept(tenancy.block) {
                            return Some(tenancy.block);
                        }
                    }
                }
            }
        }
        None
    }
}
