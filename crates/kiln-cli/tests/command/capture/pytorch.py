"""PyTorch's launches, for `kiln capture` to take. It prints the bytes of the kernel's tensors."""

import sys
from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

# Each step gives the tensors of its kernel.
Step = Callable[[], list[Tensor]]


def random(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(*shape, device="cuda", dtype=dtype)


def elementwise() -> Step:
    x, y = random(1 << 20), random(1 << 20)
    return lambda: [x.normal_(), y, x + y]


def layer_norm() -> Step:
    x, weight, bias = random(2048, 1024), random(1024), random(1024)
    return lambda: [x.normal_(), weight, bias, functional.layer_norm(x, (1024,), weight, bias)]


def adamw() -> Step:
    weights = [random(512, 512).requires_grad_() for _ in range(8)]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    optimizer = torch.optim.AdamW(weights, fused=True)

    def step() -> list[Tensor]:
        optimizer.step()
        # Each weight also has a gradient and two moments.
        return 4 * weights

    return step


def product(dtype: torch.dtype) -> Step:
    a, b = random(1024, 1024, dtype=dtype), random(1024, 1024, dtype=dtype)
    return lambda: [a.normal_(), b, a @ b]


def attention(backend: SDPBackend) -> Step:
    q, k, v = (random(2, 8, 1024, 64, dtype=torch.bfloat16) for _ in range(3))

    def step() -> list[Tensor]:
        with sdpa_kernel(backend):
            return [q.normal_(), k, v, functional.scaled_dot_product_attention(q, k, v, is_causal=True)]

    return step


@triton.jit
def scale(x: tl.tensor, out: tl.tensor, factor: tl.constexpr) -> None:
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at) * factor)


@triton.jit
def pick(table: tl.tensor, out: tl.tensor) -> None:
    row = tl.load(table + tl.program_id(1)).to(tl.pointer_type(tl.float32))
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + tl.program_id(1) * (1 << 18) + at, tl.load(row + at))


def variants() -> Step:
    """Two modules whose kernels have one name."""
    x, out = random(1 << 20), random(1 << 20)

    def step() -> list[Tensor]:
        for factor in (2, 3):
            scale[(1024,)](x.normal_(), out, factor)
        return [x, out]

    return step


def table() -> Step:
    rows, out = [random(1 << 18) for _ in range(4)], random(1 << 20)
    pointers = torch.tensor([row.data_ptr() for row in rows], device="cuda")

    def step() -> list[Tensor]:
        pick[(256, 4)](pointers, out.normal_())
        return [*rows, pointers, out]

    return step


def cupy_kernel() -> Step:
    """CuPy compiles with NVRTC, unless its cache has the kernel."""
    import cupy

    x, out = random(1 << 20), random(1 << 20)
    source = """extern "C" __global__ void shift(const float* x, float* out) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        out[i] = x[i] + SHIFT;
    }"""
    kernel = cupy.RawKernel(source, "shift", options=("-DSHIFT=3",))

    def step() -> list[Tensor]:
        kernel((4096,), (256,), (cupy.uint64(x.normal_().data_ptr()), cupy.uint64(out.data_ptr())))
        return [x, out]

    return step


def graph() -> Step:
    x, recorded = random(2048, 1024), torch.cuda.CUDAGraph()
    with torch.cuda.graph(recorded):
        out = functional.layer_norm(x.sin(), (1024,)).cos()

    def step() -> list[Tensor]:
        x.normal_()
        recorded.replay()
        return [x, out]

    return step


CASES: dict[str, Callable[[], Step]] = {
    "elementwise": elementwise,
    "layer_norm": layer_norm,
    "adamw": adamw,
    "f32": lambda: product(torch.float32),
    "bf16": lambda: product(torch.bfloat16),
    "flash": lambda: attention(SDPBackend.FLASH_ATTENTION),
    "cudnn": lambda: attention(SDPBackend.CUDNN_ATTENTION),
    "variants": variants,
    "table": table,
    "cupy": cupy_kernel,
    "graph": graph,
}

# As in a model that has run for a while, the tensors are cut from a much larger allocation.
torch.empty(1 << 30, device="cuda", dtype=torch.uint8)
run = CASES[sys.argv[1]]()
for _ in range(12):
    tensors = run()
torch.cuda.synchronize()
print(sum(tensor.nbytes for tensor in tensors))
