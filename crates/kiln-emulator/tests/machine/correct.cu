// Correct kernels, which must give a GPU's results and no report. `out` starts as zeros, and `in` is random.

#define KERNEL(name) extern "C" __global__ void name(unsigned* out, const unsigned* in)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(tree_sum) {
    extern __shared__ unsigned sums[];
    sums[threadIdx.x] = in[INDEX];
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

KERNEL(early_return) {
    __shared__ unsigned values[100];
    if (threadIdx.x >= 100) {
        out[INDEX] = 7;
        return;
    }
    values[threadIdx.x] = in[INDEX];
    __syncthreads();
    out[4096 + INDEX] = values[99 - threadIdx.x];
}

KERNEL(divergent_loops) {
    unsigned value = in[INDEX] % 1000 + 1, steps = 0;
    for (; value != 1; steps++) value = value % 2 ? 3 * value + 1 : value / 2;
    out[INDEX] = steps + __shfl_xor_sync(~0u, steps, 1) * 1000;
}

KERNEL(warp_operations_in_two_branches) {
    __shared__ unsigned values[128];
    unsigned value = in[INDEX];
    values[threadIdx.x] = value;
    if (threadIdx.x % 2) {
        __syncwarp();
        value = __shfl_xor_sync(~0u, value * values[threadIdx.x - 1], 1);
        out[4096 + INDEX] = __ballot_sync(0xaaaaaaaa, value & 4);
    } else {
        __syncwarp();
        value = __shfl_xor_sync(~0u, value + values[threadIdx.x + 1], 1) + 1;
    }
    out[INDEX] = value;
}

KERNEL(histogram) {
    __shared__ unsigned bins[16];
    if (threadIdx.x < 16) bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[in[INDEX] % 16], 1);
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

KERNEL(last_block_sums) {
    __shared__ bool is_last;
    out[128 + INDEX] = in[INDEX] * 3;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicInc(&out[8191], gridDim.x) == gridDim.x - 1;
    __syncthreads();
    if (!is_last) return;
    __threadfence();
    for (unsigned block = 0; block < gridDim.x; block++) out[threadIdx.x] += out[128 + block * blockDim.x + threadIdx.x];
    if (threadIdx.x == 0) out[8191] = 0;
}

KERNEL(every_thread_takes_a_lock) {
    while (atomicCAS(&out[0], 0, 1) != 0) {}
    __threadfence();
    out[1] += in[INDEX];
    __threadfence();
    atomicExch(&out[0], 0);
}

KERNEL(blocks_wait_for_later_ones) {
    volatile unsigned* ready = out + 4096;
    bool is_last = blockIdx.x == gridDim.x - 1;
    if (threadIdx.x == 0 && !is_last) {
        while (!ready[blockIdx.x + 1]) {}
        out[4096 + blockIdx.x + 1] = 0;
        __threadfence();
    }
    __syncthreads();
    out[INDEX] = in[INDEX] + (is_last ? 0 : out[INDEX + blockDim.x]);
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        ready[blockIdx.x] = 1;
    }
}

KERNEL(swap_loop) {
    unsigned old = out[0], assumed;
    do {
        assumed = old;
        old = atomicCAS(out, assumed, assumed * (in[INDEX] | 1) + (in[INDEX] | 1) - 1);
    } while (old != assumed);
}

KERNEL(all_write_one_value) {
    __shared__ unsigned found;
    found = 0;
    __syncthreads();
    if (in[INDEX] % 8 == 0) found = 1;
    __syncthreads();
    if (found) out[0] = 5;
}

KERNEL(neighbouring_bytes) {
    ((unsigned char*)out)[threadIdx.x * gridDim.x + blockIdx.x] = in[INDEX];
    ((unsigned short*)(out + 4096))[INDEX] = ((const unsigned char*)in)[INDEX];
}

KERNEL(producer_and_consumer) {
    __shared__ unsigned slot[64];
    unsigned sum = 0;
    for (int round = 0; round < 4; round++) {
        if (threadIdx.x < 64) {
            if (round) asm volatile("bar.sync 2, 128;" ::: "memory");
            slot[threadIdx.x] = in[INDEX + round];
            asm volatile("bar.arrive 1, 128;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 128;" ::: "memory");
            sum = sum * 3 + slot[127 - threadIdx.x];
            if (round < 3) asm volatile("bar.arrive 2, 128;" ::: "memory");
        }
    }
    out[INDEX] = sum;
}

KERNEL(unwritten_values_are_copied_and_dropped) {
    __shared__ unsigned values[128], copies[128];
    if (threadIdx.x < 50) values[threadIdx.x] = in[INDEX];
    __syncthreads();
    copies[threadIdx.x] = values[127 - threadIdx.x];
    __syncthreads();
    unsigned value = __shfl_xor_sync(~0u, copies[127 - threadIdx.x] * 3, 1);
    out[INDEX] = threadIdx.x < 50 ? value : 1;
}

struct Shape {
    __device__ virtual unsigned area(unsigned side) const = 0;
};
struct Square : Shape {
    __device__ unsigned area(unsigned side) const override { return side * side; }
};
struct Triangle : Shape {
    __device__ unsigned area(unsigned side) const override { return side * side / 2; }
};
struct Pair {
    char tag;
    unsigned long long value;
};
__device__ __noinline__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ Pair measure(const Shape& shape, Pair pair) { return {char(pair.tag + 1), shape.area(pair.value)}; }
__constant__ unsigned primes[5] = {2, 3, 5, 7};
__device__ const char* words[2] = {"zero", "one!"};

KERNEL(calls_and_variables) {
    Square square;
    Triangle triangle;
    unsigned value = in[INDEX], table[8];
    for (unsigned at = 0; at < 8; at++) table[at] = fibonacci((value + at) % 7);
    Pair pair = measure(value % 2 ? (Shape&)square : triangle, {char(value), value % 1000});
    out[INDEX] = pair.value + pair.tag + table[value >> 29] * primes[value % 5] + words[value % 2][value >> 30];
}

KERNEL(heap) {
    unsigned count = in[INDEX] % 4 + 1, *values = (unsigned*)malloc(4 * count);
    for (unsigned at = 0; at < count; at++) values[at] = in[at];
    out[INDEX] = values[in[INDEX + 1] % count];
    free(values);
}

KERNEL(double_mathematics) {
    double x = in[INDEX] / 1e7;
    out[INDEX] = __float_as_uint(sin(x * 1e5) + exp(-x / 50) * log(x + 1) + pow(x, 0.3) + erf(x / 200) + fmod(x, 3.7));
}
