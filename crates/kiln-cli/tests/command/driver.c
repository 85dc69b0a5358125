// A program of the CUDA driver API, which prints what the driver does. With no argument its output is driver.txt, on a
// GPU and on the emulator alike. An argument names something that only the emulator is asked.

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char PTX[] =
    ".version 8.3\n.target sm_80\n.address_size 64\n"
    ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);\n"
    ".visible .global .u32 counter = 5;\n"
    // *to = *to * 10 + *from + salt, so that order shows.
    ".visible .entry mix(.param .u32 salt, .param .u64 to, .param .u64 from) {\n"
    "  .reg .b32 %r<4>; .reg .b64 %a<2>;\n"
    "  ld.param.u32 %r0, [salt]; ld.param.u64 %a0, [to]; ld.param.u64 %a1, [from];\n"
    "  ld.u32 %r1, [%a0]; ld.u32 %r2, [%a1];\n"
    "  mad.lo.u32 %r3, %r1, 10, %r2; add.u32 %r3, %r3, %r0; st.u32 [%a0], %r3; ret;\n}\n"
    // Takes one from *left, and gives that to the condition.
    ".visible .entry count_down(.param .u64 condition, .param .u64 left) {\n"
    "  .reg .b32 %r; .reg .b64 %a, %c;\n"
    "  ld.param.u64 %c, [condition]; ld.param.u64 %a, [left];\n"
    "  ld.u32 %r, [%a]; sub.u32 %r, %r, 1; st.u32 [%a], %r;\n"
    "  { .param .b64 h; .param .b32 v; st.param.b64 [h], %c; st.param.b32 [v], %r;\n"
    "    call.uni cudaGraphSetConditional, (h, v); }\n  ret;\n}\n"
    ".visible .entry spin(.param .u64 flag) {\n"
    "  .reg .b64 %a; .reg .b32 %r; ld.param.u64 %a, [flag];\n"
    "again: atom.add.u32 %r, [%a], 1; bra again;\n}\n";

static CUcontext context;
static CUmodule module;
static CUfunction mix, count_down;
static CUstream first, second;
// Three words: two to work on, and a zero.
static CUdeviceptr x, y, zero;

static void show(const char* what, CUresult status) {
    const char* name = "?";
    cuGetErrorName(status, &name);
    printf("%s: %s\n", what, name);
}

static void must(CUresult status, int line) {
    const char* text = "?";
    if (status == CUDA_SUCCESS) return;
    cuGetErrorString(status, &text);
    printf("line %d failed with %d: %s\n", line, status, text);
    exit(3);
}
#define MUST(call) must(call, __LINE__)

static void launch(CUstream stream, unsigned salt, CUdeviceptr to, CUdeviceptr from) {
    MUST(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, stream, (void*[]){&salt, &to, &from}, NULL));
}

// Prints x and y, and clears them.
static void result(const char* what) {
    unsigned words[2];
    MUST(cuCtxSynchronize());
    MUST(cuMemcpyDtoH(words, x, 8));
    MUST(cuMemsetD32(x, 0, 2));
    MUST(cuCtxSynchronize());
    printf("%s: %u %u\n", what, words[0], words[1]);
}

#define ONE_THREAD(function, ...) \
    (&(CUDA_KERNEL_NODE_PARAMS){function, 1, 1, 1, 1, 1, 1, 0, (void*[]){__VA_ARGS__}})

static CUgraphNode add_mix(CUgraph graph, CUgraphNode* after, unsigned salt, CUdeviceptr to, CUdeviceptr from) {
    CUgraphNode node;
    MUST(cuGraphAddKernelNode(&node, graph, after, after != NULL, ONE_THREAD(mix, &salt, &to, &from)));
    return node;
}

// x gets `salt`, and then y gets x.
static CUgraph chain(unsigned salt, CUgraphNode nodes[2]) {
    CUgraph graph;
    MUST(cuGraphCreate(&graph, 0));
    nodes[0] = add_mix(graph, NULL, salt, x, zero);
    nodes[1] = add_mix(graph, &nodes[0], 0, y, x);
    return graph;
}

static CUgraphExec run(CUgraph graph) {
    CUgraphExec instance;
    MUST(cuGraphInstantiate(&instance, graph, 0));
    MUST(cuGraphLaunch(instance, first));
    return instance;
}

static void* has_context(void* answer) {
    cuCtxGetCurrent(answer);
    return NULL;
}

static void contexts(void) {
    CUcontext other, current = context;
    pthread_t thread;
    pthread_create(&thread, NULL, has_context, &current);
    pthread_join(thread, NULL);
    printf("a new thread has a context: %d\n", current != NULL);
    MUST(cuCtxCreate(&other, NULL, 0, 0));
    CUevent event;
    MUST(cuEventCreate(&event, 0));
    show("an event on another context's stream", cuEventRecord(event, first));
    MUST(cuCtxDestroy(other));
    MUST(cuCtxGetCurrent(&current));
    printf("the one below is current again: %d\n", current == context);
    show("a device that is not there", cuDeviceGet(&(CUdevice){0}, 99));
}

static void memory(void) {
    CUdeviceptr address, managed;
    unsigned *pinned, words[4] = {1, 2, 3, 4};
    size_t size;
    show("allocating nothing", cuMemAlloc(&address, 0));
    show("allocating too much", cuMemAlloc(&address, 1ull << 50));
    show("freeing the middle", cuMemFree(y));
    show("copying past the end", cuMemcpyHtoD(x, words, 16));
    show("a misaligned fill", cuMemsetD32(x + 1, 0, 1));
    MUST(cuMemGetAddressRange(&address, &size, y));
    printf("the range: %d %zu\n", address == x, size);

    MUST(cuMemcpyHtoDAsync(x, words, 8, first));
    words[0] = 9;
    result("ordinary memory is read at the call");
    CUDA_MEMCPY2D column = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = words, .srcXInBytes = 4, .srcPitch = 8,
                            .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = x, .dstPitch = 4, .WidthInBytes = 4, .Height = 2};
    MUST(cuMemcpy2DAsync(&column, first));
    result("a column");

    MUST(cuMemHostAlloc((void**)&pinned, 4, CU_MEMHOSTALLOC_DEVICEMAP));
    MUST(cuMemHostGetDevicePointer(&address, pinned, 0));
    MUST(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    *pinned = 1, *(unsigned*)managed = 2;
    launch(first, 0, address, managed);
    launch(first, 0, managed, address);
    MUST(cuStreamSynchronize(first));
    printf("pinned and managed: %u %u\n", *pinned, *(unsigned*)managed);
    MUST(cuMemFreeHost(pinned));
    MUST(cuMemFree(managed));

    MUST(cuModuleGetGlobal(&address, &size, module, "counter"));
    launch(first, size, x, address);
    result("a variable");
}

static void note(void* text) { printf("%s", (char*)text); }

static void streams(void) {
    CUstream blocking;
    CUevent event, untimed;
    MUST(cuStreamCreate(&blocking, 0));
    launch(blocking, 1, x, zero);
    launch(NULL, 2, x, zero);
    launch(blocking, 3, x, zero);
    MUST(cuStreamDestroy(blocking));
    launch(NULL, 4, x, zero);
    result("the default stream takes turns");

    MUST(cuEventCreate(&event, 0));
    MUST(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
    show("an event that was never recorded", cuEventQuery(event));
    launch(first, 1, x, zero);
    MUST(cuEventRecord(event, first));
    MUST(cuStreamWaitEvent(second, event, 0));
    launch(second, 1, y, x);
    MUST(cuLaunchHostFunc(second, note, "a callback\n"));
    MUST(cuEventRecord(untimed, second));
    result("an event orders two streams");
    show("the time of an untimed event", cuEventElapsedTime(&(float){0}, event, untimed));

    struct { unsigned salt; CUdeviceptr to, from; } packed = {7, x, zero};
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &(size_t){sizeof packed}, CU_LAUNCH_PARAM_END};
    MUST(cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 0, first, NULL, extra));
    result("packed arguments");
    show("too many threads", cuLaunchKernel(mix, 1, 1, 1, 2048, 1, 1, 0, first, NULL, extra));
    show("an empty grid", cuLaunchKernel(mix, 0, 1, 1, 1, 1, 1, 0, first, NULL, extra));
    show("too much shared memory", cuLaunchKernel(mix, 1, 1, 1, 1, 1, 1, 50000, first, NULL, extra));
    show("too large a cooperative grid", cuLaunchCooperativeKernel(mix, 1 << 20, 1, 1, 1, 1, 1, 0, first, (void*[]){&packed.salt, &x, &x}));
    show("a kernel that is not there", cuModuleGetFunction(&(CUfunction){0}, module, "max"));
}

static void graphs(void) {
    CUgraphNode nodes[2], others[2], node;
    CUgraph graph = chain(1, nodes), parent;
    CUgraphExec instance = run(graph);
    CUgraphExecUpdateResultInfo info;
    MUST(cuGraphExecKernelNodeSetParams(instance, nodes[0], ONE_THREAD(mix, &(unsigned){2}, &x, &zero)));
    MUST(cuGraphLaunch(instance, second));
    result("a patch leaves an earlier launch alone");
    MUST(cuGraphExecUpdate(instance, chain(3, others), &info));
    MUST(cuGraphLaunch(instance, first));
    result("an update");
    show("a patch by the updating graph's node", cuGraphExecKernelNodeSetParams(instance, others[0], ONE_THREAD(mix, &(unsigned){3}, &x, &zero)));
    MUST(cuGraphNodeSetEnabled(instance, nodes[1], 0));
    MUST(cuGraphLaunch(instance, first));
    result("a disabled node");
    CUgraph longer = chain(4, others);
    add_mix(longer, &others[1], 0, x, y);
    show("an update with another node", cuGraphExecUpdate(instance, longer, &info));
    printf("its reason: %d\n", info.result);
    show("an edge that is there", cuGraphAddDependencies(graph, &nodes[0], &nodes[1], NULL, 1));

    MUST(cuGraphCreate(&parent, 0));
    MUST(cuGraphAddChildGraphNode(&node, parent, NULL, 0, graph));
    add_mix(parent, &node, 0, x, y);
    instance = run(parent);
    result("a child graph");
    MUST(cuGraphExecChildGraphNodeSetParams(instance, node, chain(5, others)));
    MUST(cuGraphLaunch(instance, first));
    result("a patched child");
    printf("a child of another shape is refused: %d\n", cuGraphExecChildGraphNodeSetParams(instance, node, longer) != CUDA_SUCCESS);
    MUST(cuGraphAddDependencies(graph, &nodes[1], &nodes[0], NULL, 1));
    show("a cycle", cuGraphInstantiate(&instance, graph, 0));
}

static CUgraph* add_conditional(CUgraph* graph, CUgraphConditionalHandle* handle, int type, unsigned bodies, unsigned start) {
    MUST(cuGraphCreate(graph, 0));
    MUST(cuGraphConditionalHandleCreate(handle, *graph, context, start, CU_GRAPH_COND_ASSIGN_DEFAULT));
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL, .conditional = {*handle, type, bodies, NULL, context}};
    MUST(cuGraphAddNode(&(CUgraphNode){0}, *graph, NULL, NULL, 0, &params));
    return params.conditional.phGraph_out;
}

static void conditions(void) {
    CUgraph graph, parent, *bodies;
    CUgraphConditionalHandle handle;
    bodies = add_conditional(&graph, &handle, CU_GRAPH_COND_TYPE_WHILE, 1, 1);
    CUgraphNode node = add_mix(bodies[0], NULL, 0, x, y);
    MUST(cuGraphAddKernelNode(&(CUgraphNode){0}, bodies[0], &node, 1, ONE_THREAD(count_down, &handle, &y)));
    MUST(cuMemsetD32Async(y, 4, 1, first));
    CUgraphExec instance = run(graph);
    result("a loop");
    MUST(cuGraphExecKernelNodeSetParams(instance, node, ONE_THREAD(mix, &(unsigned){1}, &x, &y)));
    MUST(cuMemsetD32Async(y, 2, 1, first));
    MUST(cuGraphLaunch(instance, first));
    result("a patch inside it");
    MUST(cuGraphCreate(&parent, 0));
    show("a loop in a child graph", cuGraphAddChildGraphNode(&node, parent, NULL, 0, graph));
    for (unsigned value = 0; value < 3; value++) {
        for (int is_switch = 0; is_switch < 2; is_switch++) {
            bodies = add_conditional(&graph, &handle, is_switch ? CU_GRAPH_COND_TYPE_SWITCH : CU_GRAPH_COND_TYPE_IF, 2, value);
            add_mix(bodies[0], NULL, 1, is_switch ? y : x, zero);
            add_mix(bodies[1], NULL, 2, is_switch ? y : x, zero);
            run(graph);
        }
        result("a branch and a switch");
    }
}

static void captures(void) {
    CUevent event;
    CUgraph graph;
    size_t nodes, edges;
    MUST(cuEventCreate(&event, 0));
    for (int joins = 1; joins >= 0; joins--) {
        MUST(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
        launch(first, 1, x, zero);
        MUST(cuEventRecord(event, first));
        MUST(cuStreamWaitEvent(second, event, 0));
        launch(second, 2, y, zero);
        launch(first, 3, x, zero);
        if (!joins) break;
        MUST(cuEventRecord(event, second));
        MUST(cuStreamWaitEvent(first, event, 0));
        launch(first, 0, x, y);
        MUST(cuStreamEndCapture(first, &graph));
        MUST(cuGraphGetNodes(graph, NULL, &nodes));
        MUST(cuGraphGetEdges(graph, NULL, NULL, NULL, &edges));
        printf("a fork has %zu nodes and %zu edges\n", nodes, edges);
        run(graph);
        result("a captured fork");
    }
    show("a fork that is not joined", cuStreamEndCapture(first, &graph));
    show("ending no capture", cuStreamEndCapture(first, &graph));
    show("capturing the default stream", cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));

    MUST(cuEventRecord(event, second));
    const char* calls[] = {"an allocation", "a wait for an earlier event", "a query of an earlier event", "a wait for another stream",
                           "a query of another stream", "a wait for the context", "a query of the stream"};
    for (int call = 0; call < 7; call++) {
        MUST(cuStreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_GLOBAL));
        printf("in a capture, ");
        show(calls[call], call == 0   ? cuMemAlloc(&(CUdeviceptr){0}, 4)
                          : call == 1 ? cuStreamWaitEvent(first, event, 0)
                          : call == 2 ? cuEventQuery(event)
                          : call == 3 ? cuStreamSynchronize(second)
                          : call == 4 ? cuStreamQuery(second)
                          : call == 5 ? cuCtxSynchronize()
                                      : cuStreamQuery(first));
        show("  its end", cuStreamEndCapture(first, &graph));
    }
}

static void symbols(void) {
    const struct { const char *name, *symbol; int version, flags; } asked[] = {
        {"cuMemAlloc", "cuMemAlloc_v2", 12000},
        {"cuCtxCreate", "cuCtxCreate_v2", 11030},
        {"cuCtxCreate", "cuCtxCreate_v3", 11040},
        {"cuGraphInstantiate", "cuGraphInstantiate_v2", 11080},
        {"cuGraphExecUpdate", "cuGraphExecUpdate_v2", 12000},
        {"cuGetProcAddress", "cuGetProcAddress_v2", 12000},
        {"cuLaunchKernel", "cuLaunchKernel_ptsz", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM},
        {"cuMemcpyHtoD", "cuMemcpyHtoD_v2_ptds", 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM},
        {"cuFuncGetName", "cuFuncGetName", 12000},
        {"cuNothing", "cuNothing", 12000},
    };
    void* function;
    CUdriverProcAddressQueryResult found;
    for (unsigned i = 0; i < sizeof asked / sizeof *asked; i++) {
        CUresult status = cuGetProcAddress(asked[i].name, &function, asked[i].version, asked[i].flags, &found);
        printf("%s at %d: %d %d, given %d, exported %d\n", asked[i].name, asked[i].version, status, found, function != NULL,
               dlsym(RTLD_DEFAULT, asked[i].symbol) != NULL);
    }
    CUcontext made;
    MUST(cuGetProcAddress("cuCtxCreate", &function, 11030, 0, NULL));
    MUST(((CUresult (*)(CUcontext*, unsigned, CUdevice))function)(&made, 0, 0));
    show("the first cuCtxDestroy", ((CUresult (*)(CUcontext))dlsym(RTLD_DEFAULT, "cuCtxDestroy"))(made));
    MUST(cuCtxSetCurrent(context));
    MUST(cuGetProcAddress("cuMemsetD32", &function, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL));
    MUST(((CUresult (*)(CUdeviceptr, unsigned, size_t))function)(x, 4, 1));
    launch(CU_STREAM_PER_THREAD, 2, x, zero);
    result("the thread's own stream");
}

static void faults(void) {
    launch(first, 0, 1ull << 46, zero);
    show("a wild address", cuStreamSynchronize(first));
    show("the next call", cuMemAlloc(&(CUdeviceptr){0}, 4));
}

static size_t bytes_for(int threads) { return threads * 128; }

// Calls whose results follow from the manual.
static void others(void) {
    CUlibrary library;
    CUkernel kernel;
    MUST(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
    MUST(cuLibraryGetKernel(&kernel, library, "mix"));
    mix = (CUfunction)kernel;
    launch(first, 6, x, zero);
    result("a library");

    static unsigned registered[2];
    MUST(cuMemHostRegister(registered, sizeof registered, 0));
    show("registering twice", cuMemHostRegister(registered + 1, 4, 0));
    launch(first, 8, y, zero);
    MUST(cuMemcpyDtoHAsync(registered, x, 8, first));
    MUST(cuMemHostUnregister(registered));
    printf("registered: %u\n", registered[1]);
    result("registered");

    CUmemoryPool pool;
    CUdeviceptr block;
    cuuint64_t used;
    MUST(cuMemPoolCreate(&pool, &(CUmemPoolProps){CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}}));
    MUST(cuMemAllocFromPoolAsync(&block, 1000, pool, first));
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    MUST(cuMemFreeAsync(block, first));
    printf("a pool: %d\n", (int)used);
    show("freeing twice", cuMemFreeAsync(block, first));

    CUgraphNode nodes[2];
    CUgraph graph = chain(2, nodes), clone;
    CUevent event;
    MUST(cuEventCreate(&event, 0));
    MUST(cuGraphAddEventRecordNode(&(CUgraphNode){0}, graph, &nodes[1], 1, event));
    MUST(cuGraphClone(&clone, graph));
    MUST(cuGraphDestroy(graph));
    run(clone);
    MUST(cuStreamWaitEvent(second, event, 0));
    launch(second, 0, x, y);
    result("a clone with an event");

    int grid, threads;
    MUST(cuOccupancyMaxPotentialBlockSize(&grid, &threads, mix, bytes_for, 0, 256));
    printf("occupancy: %d %d\n", grid, threads);
}

// Bugs that a GPU lets pass, and what the emulator refuses.
static void emulator_only(const char* what) {
    CUgraphNode nodes[2];
    CUgraph graph = chain(1, nodes);
    if (!strcmp(what, "edge")) {
        run(graph);
        result("with the edge");
        MUST(cuGraphRemoveDependencies(graph, &nodes[0], &nodes[1], NULL, 1));
        run(graph);
    } else if (!strcmp(what, "streams")) {
        launch(first, 1, x, zero);
        MUST(cuMemcpyDtoDAsync(y, x, 4, second));
    } else if (!strcmp(what, "order")) {
        // Atomics do not race, so this shows the order and no bug.
        CUfunction append;
        MUST(cuModuleLoadData(&module, ".version 8.0\n.target sm_80\n.address_size 64\n"
            ".visible .entry append(.param .u32 digit, .param .u64 to) { .reg .b32 %d, %r; .reg .b64 %a;\n"
            "ld.param.u32 %d, [digit]; ld.param.u64 %a, [to]; atom.exch.b32 %r, [%a], 0;\n"
            "mad.lo.u32 %r, %r, 10, %d; atom.exch.b32 %r, [%a], %r; ret; }"));
        MUST(cuModuleGetFunction(&append, module, "append"));
        MUST(cuGraphCreate(&graph, 0));
        for (unsigned digit = 1; digit < 9; digit++) MUST(cuGraphAddKernelNode(nodes, graph, NULL, 0, ONE_THREAD(append, &digit, &x)));
        run(graph);
    } else if (!strcmp(what, "endless")) {
        CUfunction spin;
        MUST(cuModuleGetFunction(&spin, module, "spin"));
        MUST(cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, first, (void*[]){&x}, NULL));
    } else if (!strcmp(what, "cubin")) {
        MUST(cuModuleLoadData(&module, "\177ELF\2\1\1"));
    } else if (!strcmp(what, "damaged")) {
        MUST(cuModuleLoadData(&module, ".version 8.0\n.target sm_80\n.visible .entry (\n"));
    } else if (!strcmp(what, "lacking")) {
        MUST(cuMemAddressReserve(&x, 1 << 21, 0, 0, 0));
    } else if (!strcmp(what, "others")) {
        others();
    } else if (!strcmp(what, "freed")) {
        CUdeviceptr block;
        MUST(cuMemAllocAsync(&block, 4, first));
        MUST(cuMemFreeAsync(block, first));
        launch(first, 0, x, block);
    } else if (!strcmp(what, "stale")) {
        MUST(cuStreamDestroy(first));
        launch(first, 0, x, zero);
    }
    result(what);
}

int main(int count, char** arguments) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    show("before cuInit", cuDeviceGetCount(&(int){0}));
    MUST(cuInit(0));
    show("with no context", cuMemAlloc(&x, 4));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    MUST(cuModuleLoadData(&module, PTX));
    MUST(cuModuleGetFunction(&mix, module, "mix"));
    MUST(cuModuleGetFunction(&count_down, module, "count_down"));
    MUST(cuStreamCreate(&first, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&second, CU_STREAM_NON_BLOCKING));
    MUST(cuMemAlloc(&x, 12));
    y = x + 4, zero = x + 8;
    MUST(cuMemsetD32(x, 0, 3));
    MUST(cuCtxSynchronize());
    if (count > 1) {
        emulator_only(arguments[1]);
        return 0;
    }
    contexts(), memory(), streams(), graphs(), conditions(), captures(), symbols(), faults();
}
