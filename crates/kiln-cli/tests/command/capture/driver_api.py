"""A program of the CUDA driver API, for `kiln capture` to take launches from. It prints its result."""

import ctypes
import os
import struct
import sys
from ctypes import (
    Structure,
    byref,
    c_char_p,
    c_float,
    c_int,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

driver = ctypes.CDLL("libcuda.so.1")
N = 64


def call(name: str, *args: Any) -> None:
    status = getattr(driver, name)(*args)
    assert status == 0, f"{name} gave {status}"


def make(name: str, *args: Any) -> c_uint64:
    made = c_uint64()
    call(name, byref(made), *args)
    return made


def write(address: c_uint64, data: bytes) -> c_uint64:
    call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
    call("cuCtxSynchronize")
    return address


def upload(data: bytes) -> c_uint64:
    return write(make("cuMemAlloc_v2", c_size_t(len(data))), data)


def floats(first: float, count: int = N) -> bytes:
    return struct.pack(f"{count}f", *(first + i for i in range(count)))


def addresses(args: list[Any]) -> Any:
    return (c_void_p * len(args))(*map(ctypes.addressof, args))


def function(name: str, module: int = 0) -> c_uint64:
    return make("cuModuleGetFunction", modules[module], name.encode())


def launch(kernel: c_uint64, *args: Any, threads: int = N) -> None:
    call("cuLaunchKernel", kernel, 1, 1, 1, threads, 1, 1, 0, stream, addresses(list(args)), None)


def axpy(a: float, name: str = "axpy", module: int = 0) -> None:
    launch(function(name, module), c_float(a), x, y, c_int(N))


def record(factors: list[float]) -> c_uint64:
    call("cuStreamBeginCapture_v2", stream, 0)
    for a in factors:
        axpy(a, "axpy_twice")
        axpy(a)
    graph = c_uint64()
    call("cuStreamEndCapture", stream, byref(graph))
    return graph


def nodes(graph: c_uint64) -> list[int]:
    found, count = (c_uint64 * 16)(), c_size_t(16)
    call("cuGraphGetNodes", graph, found, byref(count))
    return list(found[: count.value])


class Span(Structure):
    _fields_ = (("count", c_int), ("data", c_uint64))


class KernelNode(Structure):
    _fields_ = (("function", c_uint64), ("sizes", c_uint * 7), ("params", c_void_p), ("rest", c_void_p * 3))


def plain() -> None:
    axpy(9, "axpy_twice")
    for a, module in [(1, 0), (2, 1), (3, 0)]:
        axpy(a, module=module)


def packed() -> None:
    """A CUkernel, with its arguments in one buffer."""
    library = make("cuLibraryLoadData", Path("kernels1.ptx").read_bytes(), None, None, 0, None, None, 0)
    data = ctypes.create_string_buffer(struct.pack("f4xQQi", 5, x.value + 16, y.value, N - 4), 28)
    size = c_size_t(28)
    extra = (c_void_p * 5)(1, ctypes.addressof(data), 2, ctypes.addressof(size), 0)
    call("cuLaunchKernel", make("cuLibraryGetKernel", library, b"axpy"), 1, 1, 1, N, 1, 1, 0, stream, None, extra)


def compiled() -> None:
    """Two modules from NVRTC, of one source with a header from memory. The second is launched first."""
    nvrtc = ctypes.CDLL(os.environ["NVRTC"])
    source = b'#include "sub/shift.h"\n' + Path("kernels.cu").read_bytes()
    for half in (1, 2):
        program, size = c_void_p(), c_size_t()
        texts, names = (c_char_p * 1)(b"#define SHIFT (2 * HALF)"), (c_char_p * 1)(b"sub/shift.h")
        nvrtc.nvrtcCreateProgram(byref(program), source, b"mine.cu", 1, texts, names)
        options = (c_char_p * 3)(b"-DHALF=%d" % half, b"--fmad=false", b"--gpu-architecture=compute_75")
        assert nvrtc.nvrtcCompileProgram(program, 3, options) == 0
        nvrtc.nvrtcGetPTXSize(program, byref(size))
        ptx = ctypes.create_string_buffer(size.value)
        nvrtc.nvrtcGetPTX(program, ptx)
        nvrtc.nvrtcDestroyProgram(byref(program))
        modules.append(make("cuModuleLoadData", ptx))
    axpy(1, module=3)
    axpy(2, module=2)


def table() -> None:
    weights = c_uint64()
    call("cuModuleGetGlobal_v2", byref(weights), None, modules[0], b"weights")
    write(weights, floats(2, 4))
    upload(floats(0, 1 << 16))  # which no pointer leads to
    rows = [upload(floats(100)).value, upload(floats(200, 2 * N)).value + 4 * N, x.value]
    launch(function("gather"), upload(struct.pack("3Q", *rows)), Span(N, y.value))


def graph() -> None:
    """Launches `axpy` with the factors 1 2, 1 2, 3 4 and 3 5."""
    first = record([1, 2])
    instance = make("cuGraphInstantiateWithFlags", first, c_uint64(0))
    assert len(nodes(first)) == 4
    for _ in range(2):
        call("cuGraphLaunch", instance, stream)
    call("cuGraphExecUpdate_v2", instance, record([3, 4]), (c_uint64 * 3)())
    call("cuGraphLaunch", instance, stream)
    args = [c_float(5), x, y, c_int(N)]
    params = addresses(args)
    node = KernelNode(function("axpy").value, (1, 1, 1, N, 1, 1, 0), ctypes.addressof(params))
    call("cuGraphExecKernelNodeSetParams_v2", instance, c_uint64(nodes(first)[3]), byref(node))
    call("cuGraphLaunch", instance, stream)


def child() -> None:
    """Launches `axpy` with the factors 1 and 2, in a graph's child."""
    parent = make("cuGraphCreate", 0)
    node = make("cuGraphAddChildGraphNode", parent, None, c_size_t(0), record([1]))
    instance = make("cuGraphInstantiateWithFlags", parent, c_uint64(0))
    call("cuGraphLaunch", instance, stream)
    call("cuGraphExecChildGraphNodeSetParams", instance, node, record([2]))
    call("cuGraphLaunch", instance, stream)


def pieces() -> None:
    """One array in two pieces of virtual memory."""
    page = 2 << 20
    start = make("cuMemAddressReserve", c_size_t(4 * page), c_size_t(0), c_uint64(0), c_uint64(0))
    for offset in (0, page):
        memory = make("cuMemCreate", c_size_t(page), struct.pack("4i16x", 1, 0, 1, 0), c_uint64(0))
        call("cuMemMap", c_uint64(start.value + offset), c_size_t(page), c_size_t(0), memory, c_uint64(0))
    call("cuMemSetAccess", start, c_size_t(2 * page), struct.pack("3i", 1, 0, 3), c_size_t(1))
    launch(function("last_of"), write(start, floats(0, page // 2)), y, c_int(page // 2))


def clock() -> None:
    launch(function("timed"), upload(bytes(8)), threads=1)


def texture() -> None:
    linear_floats = struct.pack("i4xQiIQ112x", 2, x.value, 0x20, 1, 4 * N)
    launch(function("sample"), make("cuTexObjectCreate", linear_floats, bytes(104), None), y)


call("cuInit", 0)
call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
stream = make("cuStreamCreate", 0)
modules = [make("cuModuleLoadData", Path(f"kernels{shift}.ptx").read_bytes()) for shift in (0, 1)]
x, y = upload(floats(1)), upload(floats(0))
globals()[sys.argv[1]]()
call("cuStreamSynchronize", stream)
result = (c_float * N)()
call("cuMemcpyDtoH_v2", result, y, c_size_t(4 * N))
print(sum(result))
