"""A PyOpenCL program, for `kiln capture` to take launches from. It prints its result."""

import os
import sys

import numpy as np
import pyopencl as cl

SOURCE = """
#include "scale.h"

kernel void scale_twice(global float* y) { y[get_global_id(0)] *= 2; }

kernel void scale(float a, global const float* x, global float* y, local float* tile, global float* unused, int2 step) {
    int i = get_global_id(0), j = get_local_id(0);
    tile[j] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] += TIMES(a, tile[j ^ 1]) + SHIFT + step.y;
}

kernel void copy(global const float* x, global float* y) { y[get_global_id(0)] = x[get_global_id(0)]; }

kernel void where(global ulong* out) { *out = (ulong)out; }

// The first launch does the work, and later ones find it done.
kernel void once(global int* is_done, global float* y) {
    if (*is_done) return;
    float sum = 0;
    for (int i = 0; i < 2000000; i++) sum = sum * 0.5f + y[i & 63];
    y[0] = sum, *is_done = 1;
}
"""
N = 4096

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build(["-I", "headers", "-DSHIFT=3", "-cl-mad-enable"], cache_dir=False)
if sys.argv[1] == "removes":
    os.remove("headers/scale.h")
if sys.argv[1] == "binary":
    program = cl.Program(context, context.devices, program.binaries).build()


def upload(array: np.ndarray, flags: int = 0) -> cl.Buffer:
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR | flags, hostbuf=array)


x = upload(np.arange(N, dtype=np.float32), cl.mem_flags.HOST_NO_ACCESS)
y = upload(np.ones(N, dtype=np.float32))
kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
kernels["scale_twice"](queue, (N,), None, y)
for a in (0.1, 0.7, 2.5):
    step = np.array([0, 1], dtype=np.int32)
    kernels["scale"](queue, (N,), (64,), np.float32(a), x, y, cl.LocalMemory(256), None, step)
kernels["copy"](queue, (N,), None, y, y)
kernels["where"](queue, (1,), None, upload(np.zeros(1, dtype=np.uint64)))
kernels["once"](queue, (1,), None, upload(np.zeros(1, dtype=np.int32)), y)
if sys.argv[1] == "gated":
    gate = cl.UserEvent(context)
    kernels["scale_twice"](queue, (N,), None, y, wait_for=[gate])
    gate.set_status(cl.command_execution_status.COMPLETE)
result = np.empty(N, dtype=np.float32)
cl.enqueue_copy(queue, result, y)
print(result.sum(), flush=True)
if sys.argv[1] == "waits":
    sys.stdin.read()
sys.exit(3 if sys.argv[1] == "fails" else 0)
