//! Instances of graphs: their launches and updates.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::Arc;

use kiln_sys::cuda::{
    CUgraphExecUpdateResult as Update, CUgraphInstantiate_flags as Flags, CUgraphNodeType as Type,
    *,
};

use super::event::Mark;
use super::graph::{Condition, Conditional, Parameters, Step};
use super::program::Out;
use super::schedule::{Action, Point};
use super::{Driver, Result, lock};

/// How deeply graphs may be nested.
const DEPTH: usize = 64;

/// A graph that is ready to run.
#[derive(Clone, Default)]
pub struct Plan {
    /// In the order in which the nodes were added.
    entries: Vec<Entry>,
    /// Their indices, each after those that it follows.
    order: Vec<usize>,
    by_node: BTreeMap<CUgraphNode, usize>,
    /// Its own and its bodies'.
    conditions: Vec<Arc<Condition>>,
    /// How deeply the graphs in it are nested.
    depth: usize,
}

#[derive(Clone)]
struct Entry {
    after: Vec<usize>,
    step: Step<Arc<Plan>>,
    place: Arc<str>,
    is_enabled: bool,
}

pub struct Instance {
    plan: Plan,
    flags: u64,
    /// Launches of one instance never overlap.
    last: Option<Point>,
}

impl Plan {
    fn sort(&mut self) -> Result {
        let mut followers = vec![Vec::new(); self.entries.len()];
        let mut waiting = Vec::from_iter(self.entries.iter().map(|entry| entry.after.len()));
        for (index, entry) in self.entries.iter().enumerate() {
            entry
                .after
                .iter()
                .for_each(|&earlier| followers[earlier].push(index));
        }
        self.order = (0..waiting.len())
            .filter(|&index| waiting[index] == 0)
            .collect();
        for done in 0..waiting.len() {
            let Some(&index) = self.order.get(done) else {
                fail!(CUDA_ERROR_INVALID_VALUE, "the graph has a cycle");
            };
            for &follower in &followers[index] {
                waiting[follower] -= 1;
                self.order
                    .extend((waiting[follower] == 0).then_some(follower));
            }
        }
        Ok(())
    }

    /// The first of its nodes, or of its children's, that has one of these types.
    fn find_type(&self, types: &[Type]) -> Option<Type> {
        self.entries.iter().find_map(|entry| match &entry.step {
            Step::Child(child) => child.find_type(types),
            step => Some(step.node_type()).filter(|own| types.contains(own)),
        })
    }

    fn holds(&self, node: CUgraphNode) -> bool {
        self.by_node.contains_key(&node)
            || self.entries.iter().any(|entry| matches!(&entry.step, Step::Conditional(inner) if inner.bodies.iter().any(|body| body.holds(node))))
    }

    /// The entry of a node of the graph or of a body. Launches under way keep the bodies that they had.
    fn entry(&mut self, node: CUgraphNode) -> Result<&mut Entry> {
        if let Some(&index) = self.by_node.get(&node) {
            return Ok(&mut self.entries[index]);
        }
        let mut bodies = self
            .entries
            .iter_mut()
            .flat_map(|entry| match &mut entry.step {
                Step::Conditional(conditional) => &mut conditional.bodies[..],
                _ => &mut [],
            });
        match bodies.find(|body| body.holds(node)) {
            Some(body) => Arc::make_mut(body).entry(node),
            None => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "{node:p} was not a node of the instance's graph"
            ),
        }
    }

    /// Takes the parameters of `new`, and keeps its own nodes' handles. After a failure it is half changed.
    fn update(&mut self, new: &Plan) -> std::result::Result<(), Update> {
        let same_edges = |(old, new): (&Entry, &Entry)| old.after == new.after;
        if self.entries.len() != new.entries.len()
            || !self.entries.iter().zip(&new.entries).all(same_edges)
        {
            return Err(Update::CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
        }
        self.conditions.clone_from(&new.conditions);
        self.entries
            .iter_mut()
            .zip(&new.entries)
            .try_for_each(|(old, new)| update_step(&mut old.step, &new.step))
    }
}

fn update_step(
    old: &mut Step<Arc<Plan>>,
    new: &Step<Arc<Plan>>,
) -> std::result::Result<(), Update> {
    let allow = |is_allowed: bool| {
        is_allowed
            .then_some(())
            .ok_or(Update::CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED)
    };
    if old.node_type() != new.node_type() {
        return Err(Update::CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
    }
    match (&mut *old, new) {
        (Step::Child(old), Step::Child(new)) => return Arc::make_mut(old).update(new),
        (Step::Conditional(old), Step::Conditional(new)) => {
            allow((old.branching, old.bodies.len()) == (new.branching, new.bodies.len()))?;
            old.condition = new.condition.clone();
            return old
                .bodies
                .iter_mut()
                .zip(&new.bodies)
                .try_for_each(|(old, new)| Arc::make_mut(old).update(new));
        }
        (Step::Work(Action::Launch(old)), Step::Work(Action::Launch(new)))
            if old.is_cooperative != new.is_cooperative =>
        {
            return Err(Update::CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED);
        }
        (Step::Work(Action::Copy(old)), Step::Work(Action::Copy(new))) => {
            allow(old.can_become(new))?
        }
        (Step::Work(Action::Fill(old)), Step::Work(Action::Fill(new))) => {
            allow(old.can_become(new))?
        }
        _ => {}
    }
    *old = new.clone();
    Ok(())
}

impl Driver {
    fn plan(&self, graph: CUgraph, depth: usize) -> Result<Plan> {
        let too_deep = || {
            failure!(
                CUDA_ERROR_NOT_SUPPORTED,
                "the emulator nests at most {DEPTH} graphs"
            )
        };
        let graph = self.graphs.get(graph)?;
        let by_node = graph.nodes.iter().copied().zip(0..).collect();
        let mut plan = Plan {
            by_node,
            conditions: graph.conditions.clone(),
            ..Plan::default()
        };
        for (index, &node) in graph.nodes.iter().enumerate() {
            let node = self.nodes.get(node)?;
            let step = match node.step.clone() {
                Step::Conditional(_) if depth >= DEPTH => return Err(too_deep()),
                Step::Conditional(Conditional {
                    condition,
                    branching,
                    bodies,
                }) => {
                    let bodies = bodies
                        .into_iter()
                        .map(|body| self.body_plan(body, depth + 1).map(Arc::new));
                    let bodies = bodies.collect::<Result<Vec<_>>>()?;
                    plan.conditions
                        .extend(bodies.iter().flat_map(|body| body.conditions.clone()));
                    Step::Conditional(Conditional {
                        condition,
                        branching,
                        bodies,
                    })
                }
                Step::Child(child) if child.depth >= DEPTH => return Err(too_deep()),
                Step::Child(child) => {
                    plan.depth = plan.depth.max(child.depth + 1);
                    Step::Child(child)
                }
                Step::Work(action) => Step::Work(action),
                Step::Record(event) => Step::Record(event),
                Step::Wait(event) => Step::Wait(event),
                Step::Allocate(address, allocation) => Step::Allocate(address, allocation),
                Step::Free(block) => Step::Free(block),
            };
            let after = node
                .after
                .iter()
                .map(|earlier| plan.by_node[earlier])
                .collect();
            plan.entries.push(Entry {
                after,
                step,
                place: format!("in node {index} of a graph").into(),
                is_enabled: true,
            });
        }
        plan.sort().map(|()| plan)
    }

    fn body_plan(&self, graph: CUgraph, depth: usize) -> Result<Plan> {
        let plan = self.plan(graph, depth)?;
        let forbidden = [
            Type::CU_GRAPH_NODE_TYPE_HOST,
            Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Type::CU_GRAPH_NODE_TYPE_MEM_FREE,
        ];
        match plan.find_type(&forbidden) {
            Some(found) => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "the body of a conditional node cannot hold a {found:?}"
            ),
            None => Ok(plan),
        }
    }

    /// The plan of a graph that is to be copied, which not all can be.
    pub(super) fn child_plan(&self, graph: CUgraph) -> Result<Plan> {
        let plan = self.plan(graph, 0)?;
        let forbidden = [
            Type::CU_GRAPH_NODE_TYPE_CONDITIONAL,
            Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Type::CU_GRAPH_NODE_TYPE_MEM_FREE,
        ];
        match plan.find_type(&forbidden) {
            Some(found) => fail!(
                CUDA_ERROR_NOT_SUPPORTED,
                "CUDA cannot nest or clone a graph with a {found:?}"
            ),
            None => Ok(plan),
        }
    }

    /// Makes a task of each node, and gives the end of them all.
    pub(super) fn unfold(&mut self, plan: &Plan, context: CUcontext, start: Point) -> Point {
        let mut ends = vec![start.clone(); plan.entries.len()];
        for &index in &plan.order {
            let Entry {
                after,
                step,
                place,
                is_enabled,
            } = &plan.entries[index];
            let mut after = Vec::from_iter(after.iter().map(|&earlier| ends[earlier].clone()));
            if after.is_empty() {
                after.push(start.clone());
            }
            let action = match step {
                Step::Work(action) if *is_enabled => action.clone(),
                Step::Conditional(conditional) => Action::Decide(conditional.clone()),
                Step::Wait(event) => {
                    if let Ok(Mark::At(point)) = self.events.get(*event).map(|event| &event.mark) {
                        after.push(point.clone());
                    }
                    Action::Nothing
                }
                _ => Action::Nothing,
            };
            ends[index] = self.submit(context, action, place, &after);
            match step {
                Step::Child(child) => {
                    ends[index] = self.unfold(child, context, ends[index].clone())
                }
                Step::Record(event) => self
                    .events
                    .get_mut(*event)
                    .into_iter()
                    .for_each(|event| event.mark = Mark::At(ends[index].clone())),
                Step::Allocate(address, allocation) => self.list(*address, allocation.clone()),
                Step::Free(block) => {
                    self.unlist(block.address);
                    ends[index] = self.submit(
                        context,
                        Action::Free(block.clone()),
                        place,
                        &ends[index..=index],
                    );
                }
                _ => {}
            }
        }
        ends.push(start);
        self.submit(context, Action::Nothing, &"".into(), &ends)
    }
}

pub fn cuGraphInstantiateWithFlags(
    instance: Out<CUgraphExec>,
    graph: CUgraph,
    flags: u64,
) -> Result {
    let has = |flag: Flags| flags & u64::from(flag.0) != 0;
    if has(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) {
        if has(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "a graph that frees on launch cannot be launched by kernels"
            );
        }
        fail!(
            CUDA_ERROR_NOT_SUPPORTED,
            "the emulator lacks CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH"
        );
    }
    let mut driver = lock()?;
    let plan = driver.plan(graph, 0)?;
    instance.set(driver.instances.add(Instance {
        plan,
        flags,
        last: None,
    }))
}

pub fn cuGraphInstantiate(
    instance: Out<CUgraphExec>,
    graph: CUgraph,
    node: Out<CUgraphNode>,
    log: Out<c_char>,
    room: usize,
) -> Result {
    node.set_if_wanted(null_mut())?;
    let outcome = cuGraphInstantiateWithFlags(instance, graph, 0);
    if !log.0.is_null() {
        log.set_text(
            room,
            outcome
                .as_ref()
                .err()
                .map_or("", |failure| &failure.message),
        )?;
    }
    outcome
}

pub fn cuGraphInstantiateWithParams(
    instance: Out<CUgraphExec>,
    graph: CUgraph,
    params: Out<CUDA_GRAPH_INSTANTIATE_PARAMS>,
) -> Result {
    let outcome = cuGraphInstantiateWithFlags(instance, graph, params.input().get()?.flags);
    params
        .field::<CUgraphNode>(offset_of!(CUDA_GRAPH_INSTANTIATE_PARAMS, hErrNode_out))
        .set(null_mut())?;
    params
        .field(offset_of!(CUDA_GRAPH_INSTANTIATE_PARAMS, result_out))
        .set(CUgraphInstantiateResult(outcome.is_err().into()))?;
    outcome
}

pub fn cuGraphExecDestroy(instance: CUgraphExec) -> Result {
    lock()?.instances.remove(instance).map(drop)
}

pub fn cuGraphExecGetFlags(instance: CUgraphExec, flags: Out<u64>) -> Result {
    flags.set(lock()?.instances.get(instance)?.flags)
}

pub fn cuGraphUpload(instance: CUgraphExec, stream: CUstream) -> Result {
    let mut driver = lock()?;
    driver.resolve(stream)?;
    driver.instances.get(instance).map(drop)
}

pub fn cuGraphLaunch(handle: CUgraphExec, stream: CUstream) -> Result {
    let mut driver = lock()?;
    driver.forbid_on_capturing(stream, "launching a graph on")?;
    let Instance { plan, last, .. } = driver.instances.get(handle)?;
    let first = if plan.conditions.is_empty() {
        Action::Nothing
    } else {
        Action::Reset(plan.conditions.clone())
    };
    let (last, context) = (last.clone(), driver.stream(stream)?.context);
    let start = driver.append(stream, first, last)?;
    let mut instance = driver.instances.remove(handle)?;
    let end = driver.unfold(&instance.plan, context, start);
    instance.last = Some(end.clone());
    driver.instances.live.insert(handle, instance);
    driver.stream(stream)?.last = end;
    Ok(())
}

pub fn cuGraphExecUpdate(
    instance: CUgraphExec,
    graph: CUgraph,
    node: Out<CUgraphNode>,
    result: Out<Update>,
) -> Result {
    let mut driver = lock()?;
    node.set_if_wanted(null_mut())?;
    result.set_if_wanted(Update::CU_GRAPH_EXEC_UPDATE_ERROR)?;
    let (new, instance) = (driver.plan(graph, 0)?, driver.instances.get_mut(instance)?);
    let mut updated = instance.plan.clone();
    if let Err(reason) = updated.update(&new) {
        result.set_if_wanted(reason)?;
        fail!(
            CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
            "the graph does not match the instance: {reason:?}"
        );
    }
    instance.plan = updated;
    result.set_if_wanted(Update::CU_GRAPH_EXEC_UPDATE_SUCCESS)
}

pub fn cuGraphExecUpdate_v2(
    instance: CUgraphExec,
    graph: CUgraph,
    info: Out<CUgraphExecUpdateResultInfo>,
) -> Result {
    info.field(0)
        .set([0u8; size_of::<CUgraphExecUpdateResultInfo>()])?;
    cuGraphExecUpdate(
        instance,
        graph,
        Out(null_mut()),
        info.field(offset_of!(CUgraphExecUpdateResultInfo, result)),
    )
}

/// Changes one node of an instance, for its later launches.
pub fn patch<P: Parameters>(instance: CUgraphExec, node: CUgraphNode, params: P) -> Result {
    let mut driver = lock()?;
    let new = params.step(&driver)?;
    let entry = driver.instances.get_mut(instance)?.plan.entry(node)?;
    if let (Step::Work(Action::Copy(old)), Step::Work(Action::Copy(new))) = (&entry.step, &new)
        && !(old.is_one_row() && new.is_one_row())
    {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "CUDA patches only copies of one dimension"
        );
    }
    let (mut wanted, mut patched) = (entry.step.clone(), entry.step.clone());
    wanted.set(new)?;
    if let Err(reason) = update_step(&mut patched, &wanted) {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "the node cannot be changed in this way: {reason:?}"
        );
    }
    entry.step = patched;
    Ok(())
}

pub fn patch_in_context<P: Parameters>(
    instance: CUgraphExec,
    node: CUgraphNode,
    params: P,
    _: CUcontext,
) -> Result {
    patch(instance, node, params)
}

pub fn cuGraphNodeSetEnabled(instance: CUgraphExec, node: CUgraphNode, is_enabled: u32) -> Result {
    let mut driver = lock()?;
    let entry = driver.instances.get_mut(instance)?.plan.entry(node)?;
    if !matches!(
        entry.step,
        Step::Work(Action::Launch(_) | Action::Copy(_) | Action::Fill(_))
    ) {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "only kernels, copies and fills can be disabled"
        );
    }
    entry.is_enabled = is_enabled != 0;
    Ok(())
}

pub fn cuGraphNodeGetEnabled(
    instance: CUgraphExec,
    node: CUgraphNode,
    is_enabled: Out<u32>,
) -> Result {
    is_enabled.set(
        lock()?
            .instances
            .get_mut(instance)?
            .plan
            .entry(node)?
            .is_enabled
            .into(),
    )
}
