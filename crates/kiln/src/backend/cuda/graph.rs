//! CUDA graphs, built node by node or captured.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use kiln_sys::cuda::*;

use super::Context;
use super::kernel::{Pointers, attributes, point_at};
use super::memory::{memcpy, memsets};
use crate::Result;
use crate::backend::graphs::{Condition, Executable, GraphDriver, GraphNode, Outline};
use crate::vocabulary::{
    Command, Fill, FunctionHandle, GraphHandle, Handle, HostCall, InstanceHandle, Launch,
    NodeHandle, QueueHandle,
};

/// Only device code can decide a conditional node. This kernel passes it a flag from memory.
const CONDITION_PTX: &std::ffi::CStr = c"
.version 8.3
.target sm_50
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
.visible .entry kiln_condition(.param .u64 condition, .param .u64 flag)
{
    .reg .b64 %handle, %address;
    .reg .b32 %value;
    ld.param.u64 %handle, [condition];
    ld.param.u64 %address, [flag];
    ld.u32 %value, [%address];
    {
        .param .b64 first;
        .param .b32 second;
        st.param.b64 [first], %handle;
        st.param.b32 [second], %value;
        call.uni cudaGraphSetConditional, (first, second);
    }
    ret;
}
";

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
    /// A fill is one node: a memset, or for a wide pattern a child graph of memsets.
    fn as_fill_node<R>(
        &self,
        fill: &Fill,
        as_memset: impl FnOnce(&CUDA_MEMSET_NODE_PARAMS) -> Result<R>,
        as_child: impl FnOnce(CUgraph) -> Result<R>,
    ) -> Result<R> {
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

    fn condition_kernel(&self) -> Result<FunctionHandle> {
        // SAFETY: the PTX and the name end in NULs.
        let load = || unsafe {
            let module = cu_get!(self, cuModuleLoadData(CONDITION_PTX.as_ptr().cast()))?;
            let function = cu_get!(
                self,
                cuModuleGetFunction(module, c"kiln_condition".as_ptr())
            )?;
            Ok((Handle::new(module), Handle::new(function)))
        };
        self.condition_kernel
            .get_or_init(load)
            .clone()
            .map(|(_, function)| function)
    }
}

impl GraphDriver for Context {
    fn obstacle_to_branches(&self) -> Option<&'static str> {
        (self.version < 12040)
            .then_some("it has a loop or a branch, and the driver is older than CUDA 12.4")
    }

    /// Older drivers refuse a memset node on memory from a pool.
    fn obstacle_to_fills(&self) -> Option<&'static str> {
        (self.version < 12020 && self.has_pools)
            .then_some("it has a fill, and the driver is older than CUDA 12.2")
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
            match node {
                GraphNode::Work(Command::Launch(function, launch))
                    if !launch.geometry.is_empty() =>
                {
                    let mut pointers = Pointers::new();
                    let params = kernel_node(function.handle, launch, &mut pointers);
                    let node = cu_get!(self, cuGraphAddKernelNode(graph, after, count, &params))?;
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
                GraphNode::Test(mut condition, mut flag) => {
                    let mut args: [*mut c_void; 2] =
                        [(&raw mut condition.0).cast(), (&raw mut flag).cast()];
                    let mut one_thread = Launch::default();
                    (one_thread.geometry.grid, one_thread.geometry.block) = ([1; 3], [1; 3]);
                    let mut params =
                        kernel_node(self.condition_kernel()?, &one_thread, &mut Pointers::new());
                    params.kernelParams = args.as_mut_ptr();
                    cu_get!(self, cuGraphAddKernelNode(graph, after, count, &params))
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
