//! CUDA graphs, built node by node or captured.

use std::ptr::null_mut;
use std::sync::Arc;

use kiln_sys::cuda::*;

use super::Context;
use super::helpers::{self, Helper};
use super::kernel::{Pointers, attributes, point_at};
use super::memory::{memcpy, memsets};
use crate::Result;
use crate::backend::graphs::{Condition, Executable, GraphDriver, GraphNode, Outline};
use crate::vocabulary::{
    Command, Fill, FunctionHandle, GraphHandle, Handle, HostCall, InstanceHandle, Launch,
    NodeHandle, QueueHandle,
};

fn kernel_node(
    function: FunctionHandle,
    launch: &Launch,
    pointers: &mut Pointers,
) -> CUDA_KERNEL_NODE_PARAMS_v1 {
    point_at(launch.args.iter(), pointers);
    let (grid, block) = (
        launch.geometry.grid.map(|n| n as u32),
        launch.geometry.block.map(|n| n as u32),
    );
    CUDA_KERNEL_NODE_PARAMS_v1 {
        func: function.get(),
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: launch.geometry.shared_bytes as u32,
        kernelParams: pointers.as_mut_ptr(),
        extra: null_mut(),
    }
}

fn host_node(call: &Arc<HostCall>) -> CUDA_HOST_NODE_PARAMS {
    CUDA_HOST_NODE_PARAMS {
        fn_: Some(super::queue::call_again),
        userData: Arc::as_ptr(call).cast_mut().cast(),
    }
}

impl Context {
    /// A fill is one node: a kernel, a memset, or for a wide pattern a child graph of memsets.
    fn as_fill_node<R>(
        &self,
        fill: &Fill,
        as_kernel: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS_v1) -> Result<R>,
        as_memset: impl FnOnce(&CUDA_MEMSET_NODE_PARAMS) -> Result<R>,
        as_child: impl FnOnce(CUgraph) -> Result<R>,
    ) -> Result<R> {
        if let Some(mut words) = helpers::fill_arguments(fill) {
            let threads = words[1];
            return self.with_helper(Helper::Fill, threads, &mut words, as_kernel);
        }
        let mut memsets = memsets(fill);
        if memsets.len() == 1
            && let Some(only) = memsets.next()
        {
            return as_memset(&only);
        }
        let graph = self.create_graph()?;
        let mut last: Option<CUgraphNode> = None;
        let added = memsets.try_for_each(|set| {
            let (after, count) = (last.as_slice().as_ptr(), last.as_slice().len());
            // SAFETY: as for `add_node`.
            last = Some(unsafe {
                cu_get!(
                    self,
                    cuGraphAddMemsetNode(graph.get(), after, count, &set, self.raw())
                )?
            });
            Ok(())
        });
        let result = added.and_then(|()| as_child(graph.get()));
        let instance = Handle::NULL;
        self.destroy_graph(Executable { graph, instance });
        result
    }

    /// Gives `then` the node of one of kiln's own kernels, whose parameters are all 64 bits wide.
    fn with_helper<R>(
        &self,
        helper: Helper,
        threads: u64,
        args: &mut [u64],
        then: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS_v1) -> Result<R>,
    ) -> Result<R> {
        let block = threads.min(256);
        let mut pointers: Pointers = args
            .iter_mut()
            .map(|arg| std::ptr::from_mut(arg).cast())
            .collect();
        then(&CUDA_KERNEL_NODE_PARAMS_v1 {
            func: self.helper(helper)?.get(),
            gridDimX: threads.div_ceil(block) as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: block as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            kernelParams: pointers.as_mut_ptr(),
            extra: null_mut(),
        })
    }
}

impl GraphDriver for Context {
    fn obstacle_to_branches(&self) -> Option<&'static str> {
        (self.version < 12040)
            .then_some("it has a loop or a branch, and the driver is older than CUDA 12.4")
    }

    /// Older drivers refuse a memset node on memory from a pool.
    fn obstacle_to_fill(&self, fill: &Fill) -> Option<&'static str> {
        (self.version < 12020 && self.has_pools && helpers::fill_arguments(fill).is_none())
            .then_some("it has an unaligned or a wide fill, and the driver is older than CUDA 12.2")
    }

    unsafe fn launch_graph(&self, instance: InstanceHandle, queue: QueueHandle) -> Result<()> {
        let _bound = self.bind()?;
        // SAFETY: the caller's promise.
        unsafe { cu!(self, cuGraphLaunch(instance.get(), queue.get())) }
    }

    fn create_graph(&self) -> Result<GraphHandle> {
        // SAFETY: it takes only a place for its result.
        unsafe { cu_get!(self, cuGraphCreate(0)).map(Handle::new) }
    }

    fn instantiate(&self, graph: GraphHandle, may_allocate: bool) -> Result<InstanceHandle> {
        let auto_free = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let flags = if may_allocate { auto_free.0 } else { 0 };
        // SAFETY: the graph is alive.
        unsafe {
            cu_get!(self, cuGraphInstantiateWithFlags(graph.get(), flags.into())).map(Handle::new)
        }
    }

    fn upload_graph(&self, instance: InstanceHandle, queue: QueueHandle) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { cu!(self, cuGraphUpload(instance.get(), queue.get())) }
    }

    fn destroy_graph(&self, Executable { graph, instance }: Executable) {
        // SAFETY: their owner gives them up.
        unsafe {
            if instance != Handle::NULL {
                let _ = cu!(self, cuGraphExecDestroy(instance.get()));
            }
            if graph != Handle::NULL {
                let _ = cu!(self, cuGraphDestroy(graph.get()));
            }
        }
    }

    fn add_node(
        &self,
        graph: GraphHandle,
        node: GraphNode<'_>,
        earlier: &[NodeHandle],
    ) -> Result<NodeHandle> {
        let earlier: Vec<CUgraphNode> = earlier.iter().map(|node| node.get()).collect();
        let (graph, after, count) = (graph.get(), earlier.as_ptr(), earlier.len());
        // SAFETY: the graph and its nodes are alive, and the driver copies what it is pointed to.
        let added = unsafe {
            let add_kernel =
                |params: &_| cu_get!(self, cuGraphAddKernelNode(graph, after, count, params));
            match node {
                GraphNode::Work(Command::Launch(function, launch))
                    if !launch.geometry.is_empty() =>
                {
                    let mut pointers = Pointers::new();
                    let params = kernel_node(function.handle, launch, &mut pointers);
                    let node = add_kernel(&params)?;
                    for attribute in attributes(&launch.geometry) {
                        cu!(
                            self,
                            cuGraphKernelNodeSetAttribute(node, attribute.id, &attribute.value)
                        )?;
                    }
                    Ok(node)
                }
                GraphNode::Empty | GraphNode::Work(Command::Launch(..)) => {
                    cu_get!(self, cuGraphAddEmptyNode(graph, after, count))
                }
                GraphNode::Work(Command::Fill(fill)) => self.as_fill_node(
                    fill,
                    add_kernel,
                    |set| {
                        cu_get!(
                            self,
                            cuGraphAddMemsetNode(graph, after, count, set, self.raw())
                        )
                    },
                    |child| cu_get!(self, cuGraphAddChildGraphNode(graph, after, count, child)),
                ),
                GraphNode::Work(Command::Copy(copy)) => {
                    cu_get!(
                        self,
                        cuGraphAddMemcpyNode(graph, after, count, &memcpy(copy), self.raw())
                    )
                }
                GraphNode::Work(Command::Call(call)) => {
                    cu_get!(
                        self,
                        cuGraphAddHostNode(graph, after, count, &host_node(call))
                    )
                }
                GraphNode::Child(child) => {
                    cu_get!(
                        self,
                        cuGraphAddChildGraphNode(graph, after, count, child.get())
                    )
                }
                GraphNode::Test(condition, flag) => {
                    self.with_helper(Helper::Condition, 1, &mut [condition.0, flag], add_kernel)
                }
            }
        };
        added.map(Handle::new)
    }

    fn patch_child(
        &self,
        instance: InstanceHandle,
        node: NodeHandle,
        child: GraphHandle,
    ) -> Result<()> {
        let (instance, node) = (instance.get(), node.get());
        // SAFETY: as for `add_node`.
        unsafe {
            cu!(
                self,
                cuGraphExecChildGraphNodeSetParams(instance, node, child.get())
            )
        }
    }

    fn patch_node(
        &self,
        instance: InstanceHandle,
        node: NodeHandle,
        command: Command<'_>,
    ) -> Result<()> {
        let (instance, node) = (instance.get(), node.get());
        // SAFETY: as for `add_node`.
        unsafe {
            match command {
                Command::Launch(function, launch) => {
                    let mut pointers = Pointers::new();
                    let params = kernel_node(function.handle, launch, &mut pointers);
                    cu!(
                        self,
                        cuGraphExecKernelNodeSetParams(instance, node, &params)
                    )
                }
                Command::Fill(fill) => self.as_fill_node(
                    fill,
                    |params| cu!(self, cuGraphExecKernelNodeSetParams(instance, node, params)),
                    |set| {
                        cu!(
                            self,
                            cuGraphExecMemsetNodeSetParams(instance, node, set, self.raw())
                        )
                    },
                    |child| {
                        cu!(
                            self,
                            cuGraphExecChildGraphNodeSetParams(instance, node, child)
                        )
                    },
                ),
                Command::Copy(copy) => {
                    cu!(
                        self,
                        cuGraphExecMemcpyNodeSetParams(instance, node, &memcpy(copy), self.raw())
                    )
                }
                Command::Call(call) => cu!(
                    self,
                    cuGraphExecHostNodeSetParams(instance, node, &host_node(call))
                ),
            }
        }
    }

    fn can_overlap(&self) -> bool {
        self.version >= 12030
    }

    fn add_overlap(
        &self,
        graph: GraphHandle,
        earlier: NodeHandle,
        later: NodeHandle,
    ) -> Result<()> {
        let edge = CUgraphEdgeData {
            from_port: CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
            type_: CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC.0 as u8,
            ..Default::default()
        };
        // SAFETY: as for `add_node`.
        unsafe {
            cu!(
                self,
                cuGraphAddDependencies_v2(graph.get(), &earlier.get(), &later.get(), &edge, 1)
            )
        }
    }

    fn create_condition(&self, graph: GraphHandle) -> Result<Condition> {
        // SAFETY: the graph is alive.
        unsafe {
            cu_get!(
                self,
                cuGraphConditionalHandleCreate(graph.get(), self.raw(), 0, 0)
            )
            .map(Condition)
        }
    }

    fn add_conditional(
        &self,
        graph: GraphHandle,
        condition: Condition,
        repeats: bool,
        earlier: &[NodeHandle],
    ) -> Result<(NodeHandle, GraphHandle)> {
        let earlier: Vec<CUgraphNode> = earlier.iter().map(|node| node.get()).collect();
        let mut params = CUgraphNodeParams {
            type_: CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL,
            ..Default::default()
        };
        params.__bindgen_anon_1.conditional = CUDA_CONDITIONAL_NODE_PARAMS {
            handle: condition.0,
            type_: match repeats {
                true => CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE,
                false => CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_IF,
            },
            size: 1,
            phGraph_out: null_mut(),
            ctx: self.raw(),
        };
        // SAFETY: as for `add_node`. On success the driver points `phGraph_out` at one graph.
        unsafe {
            let node = cu_get!(
                self,
                cuGraphAddNode(graph.get(), earlier.as_ptr(), earlier.len(), &mut params)
            )?;
            Ok((
                Handle::new(node),
                Handle::new(*params.__bindgen_anon_1.conditional.phGraph_out),
            ))
        }
    }

    fn begin_capture(&self, queue: QueueHandle, mode: CUstreamCaptureMode_enum) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe {
            cu!(
                self,
                cuStreamBeginCapture_v2(queue.get(), CUstreamCaptureMode::from(mode))
            )
        }
    }

    fn end_capture(&self, queue: QueueHandle) -> Result<GraphHandle> {
        let mut graph = null_mut();
        // SAFETY: the stream is alive.
        unsafe { cu!(self, cuStreamEndCapture(queue.get(), &mut graph))? };
        Ok(Handle::new(graph))
    }

    fn outline(&self, graph: GraphHandle) -> Result<Outline> {
        let mut count = 0;
        // SAFETY: the graph is alive, and `nodes` has room for `count`.
        unsafe {
            cu!(self, cuGraphGetNodes(graph.get(), null_mut(), &mut count))?;
            let mut nodes = vec![null_mut(); count];
            if count > 0 {
                cu!(
                    self,
                    cuGraphGetNodes(graph.get(), nodes.as_mut_ptr(), &mut count)
                )?;
            }
            let kind = |node| {
                let mut kind = CUgraphNodeType::default();
                cu!(self, cuGraphNodeGetType(node, &mut kind)).map(|()| kind)
            };
            let kinds: Vec<_> = nodes.into_iter().map(kind).collect::<Result<_>>()?;
            Ok(Outline {
                obstacle: kinds.iter().find_map(|&kind| obstacle(kind, false)),
                obstacle_in_body: kinds.iter().find_map(|&kind| obstacle(kind, true)),
                kinds: kinds.iter().map(|kind| kind.0).collect(),
            })
        }
    }
}

/// Why a graph with a node of this kind cannot be a child, or one in a loop's or a branch's body.
fn obstacle(kind: CUgraphNodeType, in_body: bool) -> Option<&'static str> {
    use CUgraphNodeType as T;
    match kind {
        T::CU_GRAPH_NODE_TYPE_KERNEL
        | T::CU_GRAPH_NODE_TYPE_MEMCPY
        | T::CU_GRAPH_NODE_TYPE_MEMSET
        | T::CU_GRAPH_NODE_TYPE_EMPTY => None,
        T::CU_GRAPH_NODE_TYPE_MEM_ALLOC | T::CU_GRAPH_NODE_TYPE_MEM_FREE => Some(
            "captured work allocates or frees memory, as cuBLAS does when it has no \
                 workspace; give the library a workspace, or use `Blas`",
        ),
        T::CU_GRAPH_NODE_TYPE_CONDITIONAL => Some("captured work holds a loop or a branch"),
        _ => in_body.then_some(
            "captured work in a loop or a branch holds more than kernels, copies and fills",
        ),
    }
}
