// Kernels that use NVIDIA's libraries, in the form of correct.cu.

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <mma.h>

namespace cg = cooperative_groups;
#define KERNEL(name) extern "C" __global__ void name(unsigned* out, const unsigned* in)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

template <cub::BlockScanAlgorithm algorithm> __device__ void scan(unsigned* out, const unsigned* in) {
    using Scan = cub::BlockScan<unsigned, 128, algorithm>;
    __shared__ typename Scan::TempStorage storage;
    unsigned items[2] = {in[2 * INDEX], in[2 * INDEX + 1]};
    Scan(storage).InclusiveSum(items, items);
    out[2 * INDEX] = items[0];
    out[2 * INDEX + 1] = items[1];
}
KERNEL(cub_raking_scan) { scan<cub::BLOCK_SCAN_RAKING>(out, in); }
KERNEL(cub_warp_scans) { scan<cub::BLOCK_SCAN_WARP_SCANS>(out, in); }

KERNEL(cub_radix_sort) {
    using Sort = cub::BlockRadixSort<unsigned, 128, 2>;
    __shared__ Sort::TempStorage storage;
    unsigned keys[2] = {in[2 * INDEX], in[2 * INDEX + 1]};
    Sort(storage).Sort(keys);
    out[2 * INDEX] = keys[0];
    out[2 * INDEX + 1] = keys[1];
}

KERNEL(cooperative_grid) {
    cg::grid_group grid = cg::this_grid();
    unsigned value = in[INDEX];
    for (int round = 0; round < 3; round++) {
        out[INDEX] = value;
        grid.sync();
        value = value * 5 + out[(INDEX + 300) % grid.size()];
        grid.sync();
    }
    out[INDEX] = cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), value, cg::plus<unsigned>());
}

KERNEL(asynchronous_copies) {
    __shared__ alignas(16) unsigned first[512], second[512];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    cg::thread_block block = cg::this_thread_block();
    if (threadIdx.x == 0) init(&barrier, block.size());
    block.sync();
    cuda::memcpy_async(block, first, in, cuda::aligned_size_t<16>(sizeof first), barrier);
    barrier.arrive_and_wait();
    cg::memcpy_async(block, second, in + 512, sizeof second);
    cg::wait(block);
    out[INDEX] = first[in[INDEX] % 512] - second[in[INDEX] >> 23];
}

KERNEL(release_and_acquire) {
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> turn(out[0]);
    if (threadIdx.x % 64 != 0) return;
    while (turn.load(cuda::memory_order_acquire) != INDEX / 64) {}
    out[1] = out[1] * 31 + in[INDEX];
    turn.store(INDEX / 64 + 1, cuda::memory_order_release);
}

KERNEL(tensor_cores) {
    using namespace nvcuda::wmma;
    __shared__ alignas(32) __half values[512];
    for (unsigned at = threadIdx.x; at < 512; at += blockDim.x) values[at] = (int)(in[at + blockIdx.x] % 2001 - 1000) / 256.0f;
    __syncthreads();
    fragment<matrix_a, 16, 16, 16, __half, row_major> a;
    fragment<matrix_b, 16, 16, 16, __half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, threadIdx.x / 32);
    load_matrix_sync(a, values, 32);
    load_matrix_sync(b, values + 16, 32);
    mma_sync(c, a, b, c);
    for (float& element : c.x) element *= 2;
    store_matrix_sync((float*)out + INDEX / 32 * 256, c, 16, mem_row_major);
}
