//! What a driver that has graphs of its own offers.

use kiln_sys::cuda::CUstreamCaptureMode_enum;

use crate::Result;
use crate::vocabulary::{Command, Fill, GraphHandle, InstanceHandle, NodeHandle, QueueHandle};

/// What decides whether a conditional node's body runs.
#[derive(Clone, Copy)]
pub(crate) struct Condition(pub(super) u64);

#[derive(Clone, Copy)]
pub(crate) enum GraphNode<'a> {
    Work(Command<'a>),
    Empty,
    /// A copy of another graph.
    Child(GraphHandle),
    /// Sets the condition from the `u32` at this address. It is a kernel, which waits first where
    /// kernels can.
    Test(Condition, u64),
}

/// A graph and its instance. The instance is patched through the graph's nodes, so both are kept.
#[derive(Clone, Copy)]
pub(crate) struct Executable {
    pub graph: GraphHandle,
    pub instance: InstanceHandle,
}

/// What a captured graph holds.
#[derive(Default, PartialEq)]
pub(crate) struct Outline {
    /// The driver's number for the kind of each node.
    pub(super) kinds: Vec<u32>,
    /// Why it cannot be a child of another graph.
    pub obstacle: Option<&'static str>,
    /// Why it cannot be one in the body of a loop or a branch.
    pub obstacle_in_body: Option<&'static str>,
}

/// All but `launch_graph` want the device bound.
pub(crate) trait GraphDriver {
    /// Why its graphs cannot hold a loop or a branch, if they cannot.
    fn obstacle_to_branches(&self) -> Option<&'static str>;
    fn obstacle_to_fill(&self, fill: &Fill) -> Option<&'static str>;

    fn create_graph(&self) -> Result<GraphHandle>;
    /// Adds a node that runs after `earlier`. Nothing runs until the graph is launched.
    fn add_node(
        &self,
        graph: GraphHandle,
        node: GraphNode<'_>,
        earlier: &[NodeHandle],
    ) -> Result<NodeHandle>;
    /// Whether it has [`add_overlap`](Self::add_overlap).
    fn can_overlap(&self) -> bool;
    /// Adds an edge between two kernels, of which `later` waits for `earlier` by itself, and so
    /// may start early.
    fn add_overlap(&self, graph: GraphHandle, earlier: NodeHandle, later: NodeHandle)
    -> Result<()>;
    /// A condition for a node of `graph`.
    fn create_condition(&self, graph: GraphHandle) -> Result<Condition>;
    /// Adds a loop or a branch, and returns its node and the graph of its body.
    fn add_conditional(
        &self,
        graph: GraphHandle,
        condition: Condition,
        repeats: bool,
        earlier: &[NodeHandle],
    ) -> Result<(NodeHandle, GraphHandle)>;

    /// Memory that a captured graph allocates and does not free would fail its second launch,
    /// unless the driver is told that it `may_allocate`.
    fn instantiate(&self, graph: GraphHandle, may_allocate: bool) -> Result<InstanceHandle>;
    /// Puts an instance on the device without running it.
    fn upload_graph(&self, instance: InstanceHandle, queue: QueueHandle) -> Result<()>;
    /// Changes a node for later launches of the instance. The driver refuses some changes.
    fn patch_node(
        &self,
        instance: InstanceHandle,
        node: NodeHandle,
        command: Command<'_>,
    ) -> Result<()>;
    /// Gives a child node the parameters of `child`. The driver refuses one of another shape.
    fn patch_child(
        &self,
        instance: InstanceHandle,
        node: NodeHandle,
        child: GraphHandle,
    ) -> Result<()>;
    /// # Safety
    /// All that its nodes name is valid, and stays so until the queue has run it.
    unsafe fn launch_graph(&self, instance: InstanceHandle, queue: QueueHandle) -> Result<()>;
    /// Either handle may be null.
    fn destroy_graph(&self, executable: Executable);

    fn begin_capture(&self, queue: QueueHandle, mode: CUstreamCaptureMode_enum) -> Result<()>;
    fn end_capture(&self, queue: QueueHandle) -> Result<GraphHandle>;
    fn outline(&self, graph: GraphHandle) -> Result<Outline>;
}
