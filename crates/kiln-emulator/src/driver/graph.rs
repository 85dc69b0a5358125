//! Graphs, while they are built.

use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use kiln_sys::cuda::{CUgraphConditionalNodeType as Branching, CUgraphNodeType as Type, *};

use super::instance::Plan;
use super::launch::described;
use super::memory::{Allocation, Block};
use super::program::{In, Out, keep_handles};
use super::schedule::Action;
use super::stream::host_function;
use super::{Driver, Result, fresh_number, lock};

/// The most bodies of one conditional node.
const BODIES: u32 = 1 << 16;

#[derive(Default)]
pub struct Graph {
    /// In the order in which they were added.
    pub nodes: Vec<CUgraphNode>,
    pub conditions: Vec<Arc<Condition>>,
}

pub struct Node {
    pub graph: CUgraph,
    pub after: Vec<CUgraphNode>,
    pub step: Step<CUgraph>,
}

/// What a node does. A `Body` is a graph while it is built, and a plan in an instance.
#[derive(Clone)]
pub enum Step<Body> {
    Work(Action),
    Child(Arc<Plan>),
    Conditional(Conditional<Body>),
    Record(CUevent),
    Wait(CUevent),
    /// The memory has one address at every launch, and lives as long as the graph.
    Allocate(u64, Allocation),
    Free(Arc<Block>),
}

impl<Body> Step<Body> {
    pub fn node_type(&self) -> Type {
        match self {
            Self::Work(Action::Launch(_)) => Type::CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Work(Action::Copy(_)) => Type::CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Work(Action::Fill(_)) => Type::CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Work(Action::Call(_)) => Type::CU_GRAPH_NODE_TYPE_HOST,
            Self::Work(_) => Type::CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Child(_) => Type::CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Conditional(_) => Type::CU_GRAPH_NODE_TYPE_CONDITIONAL,
            Self::Record(_) => Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(_) => Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Allocate(..) => Type::CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => Type::CU_GRAPH_NODE_TYPE_MEM_FREE,
        }
    }

    /// Takes the parameters of a step of the same type. A kernel node keeps its attributes.
    pub fn set(&mut self, mut new: Self) -> Result {
        if self.node_type() != new.node_type() {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "the node is a {:?}, and not a {:?}",
                self.node_type(),
                new.node_type()
            );
        }
        if let (Self::Work(Action::Launch(old)), Self::Work(Action::Launch(new))) =
            (&*self, &mut new)
        {
            Arc::make_mut(new).is_cooperative = old.is_cooperative;
            new.check_residency()?;
        }
        *self = new;
        Ok(())
    }
}

/// What kernels set with `cudaGraphSetConditional`.
pub struct Condition {
    value: AtomicU32,
    /// Its value at the start of each launch.
    default: Option<u32>,
}

impl Condition {
    pub fn reset(&self) {
        self.default
            .into_iter()
            .for_each(|default| self.value.store(default, Relaxed));
    }
}

#[derive(Clone)]
pub struct Conditional<Body> {
    pub condition: Arc<Condition>,
    pub branching: Branching,
    pub bodies: Vec<Body>,
}

impl<Body> Conditional<Body> {
    pub fn chosen(&self) -> Option<&Body> {
        let value = self.condition.value.load(Relaxed);
        self.bodies.get(match self.branching {
            Branching::CU_GRAPH_COND_TYPE_SWITCH => value as usize,
            _ => usize::from(value == 0),
        })
    }

    pub fn repeats(&self) -> bool {
        self.branching == Branching::CU_GRAPH_COND_TYPE_WHILE
    }
}

/// The parameters of one type of node.
pub trait Parameters: Copy {
    fn step<Body>(self, driver: &Driver) -> Result<Step<Body>>;
}

impl Parameters for In<CUDA_KERNEL_NODE_PARAMS_v1> {
    fn step<Body>(self, driver: &Driver) -> Result<Step<Body>> {
        let params = self.get()?;
        Ok(Step::Work(Action::Launch(
            driver.kernel_call(described!(params, params.func))?.into(),
        )))
    }
}

impl Parameters for In<CUDA_KERNEL_NODE_PARAMS> {
    fn step<Body>(self, driver: &Driver) -> Result<Step<Body>> {
        let params = self.get()?;
        let function = if params.func.is_null() {
            params.kern.cast()
        } else {
            params.func
        };
        Ok(Step::Work(Action::Launch(
            driver.kernel_call(described!(params, function))?.into(),
        )))
    }
}

impl Parameters for In<CUDA_MEMCPY3D> {
    fn step<Body>(self, driver: &Driver) -> Result<Step<Body>> {
        Ok(Step::Work(Action::Copy(
            driver.transfer(&self.get()?)?.into(),
        )))
    }
}

impl Parameters for In<CUDA_MEMSET_NODE_PARAMS> {
    fn step<Body>(self, driver: &Driver) -> Result<Step<Body>> {
        Ok(Step::Work(Action::Fill(driver.fill(&self.get()?)?)))
    }
}

impl Parameters for In<CUDA_HOST_NODE_PARAMS> {
    fn step<Body>(self, _: &Driver) -> Result<Step<Body>> {
        let params = self.get()?;
        Ok(Step::Work(host_function(params.fn_, params.userData)?))
    }
}

/// A child graph, which is copied.
impl Parameters for CUgraph {
    fn step<Body>(self, driver: &Driver) -> Result<Step<Body>> {
        Ok(Step::Child(driver.child_plan(self)?.into()))
    }
}

const UNION: usize = offset_of!(CUgraphNodeParams, __bindgen_anon_1);

/// Each member of this union begins with the older parameters of its type.
impl Parameters for Out<CUgraphNodeParams> {
    fn step<Body>(self, driver: &Driver) -> Result<Step<Body>> {
        let copy = UNION + offset_of!(CUDA_MEMCPY_NODE_PARAMS, copyParams);
        match self.input().get()?.type_ {
            Type::CU_GRAPH_NODE_TYPE_KERNEL => self
                .field::<CUDA_KERNEL_NODE_PARAMS>(UNION)
                .input()
                .step(driver),
            Type::CU_GRAPH_NODE_TYPE_MEMCPY => {
                self.field::<CUDA_MEMCPY3D>(copy).input().step(driver)
            }
            Type::CU_GRAPH_NODE_TYPE_MEMSET => self
                .field::<CUDA_MEMSET_NODE_PARAMS>(UNION)
                .input()
                .step(driver),
            Type::CU_GRAPH_NODE_TYPE_HOST => self
                .field::<CUDA_HOST_NODE_PARAMS>(UNION)
                .input()
                .step(driver),
            Type::CU_GRAPH_NODE_TYPE_GRAPH => {
                self.field::<CUgraph>(UNION).input().get()?.step(driver)
            }
            Type::CU_GRAPH_NODE_TYPE_EMPTY => Ok(Step::Work(Action::Nothing)),
            Type::CU_GRAPH_NODE_TYPE_EVENT_RECORD => {
                Ok(Step::Record(self.field(UNION).input().get()?))
            }
            Type::CU_GRAPH_NODE_TYPE_WAIT_EVENT => Ok(Step::Wait(self.field(UNION).input().get()?)),
            other => fail!(
                CUDA_ERROR_NOT_SUPPORTED,
                "the emulator cannot add or change a {other:?} in this way"
            ),
        }
    }
}

impl Driver {
    pub(super) fn add_node(
        &mut self,
        graph: CUgraph,
        after: &[CUgraphNode],
        step: Step<CUgraph>,
    ) -> Result<CUgraphNode> {
        self.graphs.get(graph)?;
        after
            .iter()
            .try_for_each(|&node| self.check_member(graph, node))?;
        if std::collections::BTreeSet::from_iter(after).len() < after.len() {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "a node is given the same dependency twice"
            );
        }
        let node = self.nodes.add(Node {
            graph,
            after: after.to_vec(),
            step,
        });
        self.graphs.get_mut(graph)?.nodes.push(node);
        Ok(node)
    }

    fn check_member(&self, graph: CUgraph, node: CUgraphNode) -> Result {
        match self.nodes.get(node).is_ok_and(|node| node.graph == graph) {
            true => Ok(()),
            false => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "{node:p} is not a node of this graph"
            ),
        }
    }

    pub(super) fn destroy_graph(&mut self, graph: CUgraph) -> Result {
        let mut nodes = self.graphs.remove(graph)?.nodes;
        while let Some(node) = nodes.pop() {
            if let Step::Conditional(conditional) = self.nodes.remove(node)?.step {
                nodes.extend(
                    conditional
                        .bodies
                        .into_iter()
                        .flat_map(|body| self.graphs.remove(body))
                        .flat_map(|body| body.nodes),
                );
            }
        }
        Ok(())
    }

    pub(super) fn set_condition(&self, handle: u64, value: u32) {
        if let Some(condition) = self
            .conditions
            .get(&handle)
            .and_then(|condition| condition.upgrade())
        {
            condition.value.store(value, Relaxed);
        }
    }

    /// Makes a conditional node's empty bodies, and tells the program where they are listed.
    fn conditional(&mut self, place: Out<CUDA_CONDITIONAL_NODE_PARAMS>) -> Result<Step<CUgraph>> {
        let CUDA_CONDITIONAL_NODE_PARAMS {
            handle,
            type_: branching,
            size,
            ..
        } = place.input().get()?;
        let Some(condition) = self
            .conditions
            .get(&handle)
            .and_then(|condition| condition.upgrade())
        else {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "{handle:#x} is not a live condition"
            );
        };
        let most = match branching {
            Branching::CU_GRAPH_COND_TYPE_WHILE => 1,
            Branching::CU_GRAPH_COND_TYPE_IF => 2,
            Branching::CU_GRAPH_COND_TYPE_SWITCH => BODIES,
            _ => 0,
        };
        if !(1..=most).contains(&size) {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "a {branching:?} cannot have {size} bodies"
            );
        }
        let bodies = Vec::from_iter((0..size).map(|_| self.graphs.add(Graph::default())));
        place
            .field(offset_of!(CUDA_CONDITIONAL_NODE_PARAMS, phGraph_out))
            .set(keep_handles(&bodies))?;
        Ok(Step::Conditional(Conditional {
            condition,
            branching,
            bodies,
        }))
    }

    fn edges(&self, graph: CUgraph) -> Result<Vec<(CUgraphNode, CUgraphNode)>> {
        let mut edges = Vec::new();
        for &to in &self.graphs.get(graph)?.nodes {
            edges.extend(self.nodes.get(to)?.after.iter().map(|&from| (from, to)));
        }
        Ok(edges)
    }
}

pub fn cuGraphCreate(graph: Out<CUgraph>, _flags: u32) -> Result {
    graph.set(lock()?.graphs.add(Graph::default()))
}

pub fn cuGraphDestroy(graph: CUgraph) -> Result {
    lock()?.destroy_graph(graph)
}

pub fn cuGraphClone(clone: Out<CUgraph>, graph: CUgraph) -> Result {
    let mut driver = lock()?;
    driver.child_plan(graph)?;
    let (originals, copy) = (
        driver.graphs.get(graph)?.nodes.clone(),
        driver.graphs.add(Graph::default()),
    );
    let mut copies = std::collections::BTreeMap::new();
    for node in originals {
        let step = driver.nodes.get(node)?.step.clone();
        copies.insert(node, driver.add_node(copy, &[], step)?);
    }
    for (from, to) in driver.edges(graph)? {
        driver.nodes.get_mut(copies[&to])?.after.push(copies[&from]);
    }
    clone.set(copy)
}

pub fn cuGraphConditionalHandleCreate(
    handle: Out<u64>,
    graph: CUgraph,
    _: CUcontext,
    default: u32,
    flags: u32,
) -> Result {
    let mut driver = lock()?;
    let default = (flags & CU_GRAPH_COND_ASSIGN_DEFAULT != 0).then_some(default);
    let (condition, number) = (
        Arc::new(Condition {
            value: AtomicU32::new(0),
            default,
        }),
        fresh_number() as u64,
    );
    if driver.conditions.len().is_power_of_two() {
        driver
            .conditions
            .retain(|_, condition| condition.strong_count() > 0);
    }
    driver.conditions.insert(number, Arc::downgrade(&condition));
    driver.graphs.get_mut(graph)?.conditions.push(condition);
    handle.set(number)
}

fn add(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    step: impl FnOnce(&mut Driver) -> Result<Step<CUgraph>>,
) -> Result {
    let mut driver = lock()?;
    let step = step(&mut driver)?;
    node.set(driver.add_node(graph, &after.list(count)?, step)?)
}

/// Adds a node of the type that its parameters have.
pub fn add_typed<P: Parameters>(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    params: P,
) -> Result {
    add(node, graph, after, count, |driver| params.step(driver))
}

pub fn add_in_context<P: Parameters>(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    params: P,
    _: CUcontext,
) -> Result {
    add_typed(node, graph, after, count, params)
}

pub fn cuGraphAddEmptyNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
) -> Result {
    add(node, graph, after, count, |_| {
        Ok(Step::Work(Action::Nothing))
    })
}

pub fn cuGraphAddEventRecordNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    event: CUevent,
) -> Result {
    add(node, graph, after, count, |driver| {
        driver.events.get(event).map(|_| Step::Record(event))
    })
}

pub fn cuGraphAddEventWaitNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    event: CUevent,
) -> Result {
    add(node, graph, after, count, |driver| {
        driver.events.get(event).map(|_| Step::Wait(event))
    })
}

pub fn cuGraphAddNode(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    count: usize,
    params: Out<CUgraphNodeParams>,
) -> Result {
    add(node, graph, after, count, |driver| {
        match params.input().get()?.type_ {
            Type::CU_GRAPH_NODE_TYPE_CONDITIONAL => driver.conditional(params.field(UNION)),
            _ => params.step(driver),
        }
    })
}

/// Here and below, every kind of edge is an ordinary one, which orders more.
pub fn cuGraphAddNode_v2(
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: In<CUgraphNode>,
    _: In<CUgraphEdgeData>,
    count: usize,
    params: Out<CUgraphNodeParams>,
) -> Result {
    cuGraphAddNode(node, graph, after, count, params)
}

pub fn set_parameters<P: Parameters>(node: CUgraphNode, params: P) -> Result {
    let mut driver = lock()?;
    let step = params.step(&driver)?;
    driver.nodes.get_mut(node)?.step.set(step)
}

pub fn cuGraphKernelNodeGetParams_v2(
    node: CUgraphNode,
    params: Out<CUDA_KERNEL_NODE_PARAMS>,
) -> Result {
    match &lock()?.nodes.get(node)?.step {
        Step::Work(Action::Launch(call)) => call.describe(params),
        _ => fail!(CUDA_ERROR_INVALID_VALUE, "{node:p} is not a kernel node"),
    }
}

/// Only one attribute is kept. The others are hints, and read as not set.
pub fn cuGraphKernelNodeGetAttribute(
    node: CUgraphNode,
    id: CUkernelNodeAttrID,
    value: Out<CUkernelNodeAttrValue>,
) -> Result {
    let mut words = [0; size_of::<CUkernelNodeAttrValue>() / 4];
    match &lock()?.nodes.get(node)?.step {
        Step::Work(Action::Launch(call)) => {
            let is_asked = id == CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            words[0] = u32::from(is_asked && call.is_cooperative);
        }
        _ => fail!(CUDA_ERROR_INVALID_VALUE, "{node:p} is not a kernel node"),
    }
    value.field(0).set(words)
}

pub fn cuGraphKernelNodeSetAttribute(
    node: CUgraphNode,
    id: CUkernelNodeAttrID,
    value: In<CUkernelNodeAttrValue>,
) -> Result {
    match &mut lock()?.nodes.get_mut(node)?.step {
        Step::Work(Action::Launch(call)) => Arc::make_mut(call).set_attribute(id, value.get()?),
        _ => fail!(CUDA_ERROR_INVALID_VALUE, "{node:p} is not a kernel node"),
    }
}

pub fn cuGraphDestroyNode(node: CUgraphNode) -> Result {
    let driver = &mut *lock()?;
    let Node { graph, step, .. } = driver.nodes.remove(node)?;
    let others = &mut driver.graphs.get_mut(graph)?.nodes;
    others.retain(|&other| other != node);
    for &other in &*others {
        driver
            .nodes
            .get_mut(other)?
            .after
            .retain(|&earlier| earlier != node);
    }
    match step {
        Step::Conditional(conditional) => conditional
            .bodies
            .into_iter()
            .try_for_each(|body| driver.destroy_graph(body)),
        _ => Ok(()),
    }
}

fn change_edges(
    graph: CUgraph,
    from: In<CUgraphNode>,
    to: In<CUgraphNode>,
    count: usize,
    adds: bool,
) -> Result {
    let mut driver = lock()?;
    for (from, to) in from.list(count)?.into_iter().zip(to.list(count)?) {
        driver
            .check_member(graph, from)
            .and(driver.check_member(graph, to))?;
        let after = &mut driver.nodes.get_mut(to)?.after;
        match (after.contains(&from), adds) {
            (false, true) => after.push(from),
            (true, false) => after.retain(|&earlier| earlier != from),
            (true, true) => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "there is an edge from {from:p} to {to:p} already"
            ),
            (false, false) => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "there is no edge from {from:p} to {to:p}"
            ),
        }
    }
    Ok(())
}

pub fn cuGraphAddDependencies(
    graph: CUgraph,
    from: In<CUgraphNode>,
    to: In<CUgraphNode>,
    count: usize,
) -> Result {
    change_edges(graph, from, to, count, true)
}

pub fn cuGraphAddDependencies_v2(
    graph: CUgraph,
    from: In<CUgraphNode>,
    to: In<CUgraphNode>,
    _: In<CUgraphEdgeData>,
    count: usize,
) -> Result {
    change_edges(graph, from, to, count, true)
}

pub fn cuGraphRemoveDependencies(
    graph: CUgraph,
    from: In<CUgraphNode>,
    to: In<CUgraphNode>,
    count: usize,
) -> Result {
    change_edges(graph, from, to, count, false)
}

pub fn cuGraphRemoveDependencies_v2(
    graph: CUgraph,
    from: In<CUgraphNode>,
    to: In<CUgraphNode>,
    _: In<CUgraphEdgeData>,
    count: usize,
) -> Result {
    change_edges(graph, from, to, count, false)
}

pub fn cuGraphGetNodes(graph: CUgraph, nodes: Out<CUgraphNode>, count: Out<usize>) -> Result {
    nodes.set_list(count, &lock()?.graphs.get(graph)?.nodes)
}

pub fn cuGraphGetRootNodes(graph: CUgraph, nodes: Out<CUgraphNode>, count: Out<usize>) -> Result {
    let driver = lock()?;
    let mut roots = driver.graphs.get(graph)?.nodes.clone();
    roots.retain(|&node| {
        driver
            .nodes
            .get(node)
            .is_ok_and(|node| node.after.is_empty())
    });
    nodes.set_list(count, &roots)
}

pub fn cuGraphGetEdges(
    graph: CUgraph,
    from: Out<CUgraphNode>,
    to: Out<CUgraphNode>,
    count: Out<usize>,
) -> Result {
    cuGraphGetEdges_v2(graph, from, to, Out(null_mut()), count)
}

pub fn cuGraphGetEdges_v2(
    graph: CUgraph,
    from: Out<CUgraphNode>,
    to: Out<CUgraphNode>,
    kinds: Out<CUgraphEdgeData>,
    count: Out<usize>,
) -> Result {
    let (starts, ends): (Vec<_>, Vec<_>) = lock()?.edges(graph)?.into_iter().unzip();
    from.set_list(count, &starts)
        .and_then(|()| to.set_list(count, &ends))?;
    match kinds.0.is_null() {
        true => Ok(()),
        false => kinds.set_list(count, &vec![CUgraphEdgeData::default(); ends.len()]),
    }
}

pub fn cuGraphNodeGetDependencies(
    node: CUgraphNode,
    nodes: Out<CUgraphNode>,
    count: Out<usize>,
) -> Result {
    nodes.set_list(count, &lock()?.nodes.get(node)?.after)
}

pub fn cuGraphNodeGetType(node: CUgraphNode, node_type: Out<Type>) -> Result {
    node_type.set(lock()?.nodes.get(node)?.step.node_type())
}
