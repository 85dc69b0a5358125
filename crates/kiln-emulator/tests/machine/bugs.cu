// Kernels with one bug each. A comment marks the line that must be reported, with the kind and some words of the report.
// They run as 2 blocks of 64 threads. `out` has 128 zeros, and nothing has written the 128 elements of `fresh`.

#define KERNEL(name) extern "C" __global__ void name(unsigned* out, unsigned* fresh, unsigned one)
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(one_past_the_end) {
    out[INDEX + 1] = 1; // OutOfBounds: `one_past_the_end` wrote 4 bytes at offset 512 of argument 0, which has 512 bytes ... block 1, thread 63
}

KERNEL(before_the_start) {
    fresh[INDEX] = out[(int)INDEX - 1]; // OutOfBounds: read 4 bytes at offset -4 of argument 0 ... block 0, thread 0
}

KERNEL(null_pointer) {
    ((unsigned*)(size_t)out[0])[3] = 1; // OutOfBounds: at 0xc, through a null pointer
}

KERNEL(into_the_next_shared_array) {
    __shared__ unsigned first[64], second[64];
    second[threadIdx.x] = 1;
    first[threadIdx.x + one] = 2; // OutOfBounds: offset 256 of the shared variable `first`, which has 256 bytes ... thread 63
    __syncthreads();
    out[INDEX] = first[one] + second[one];
}

KERNEL(dynamic_shared_memory_is_missing) {
    extern __shared__ unsigned values[];
    values[threadIdx.x] = 1; // OutOfBounds: dynamic shared memory, which has 0 bytes
}

KERNEL(past_a_local_array) {
    unsigned values[8] = {};
    values[threadIdx.x] = 1; // OutOfBounds: offset 32 of the thread's local memory ... thread 8
    out[INDEX] = values[one];
}

__constant__ unsigned table[4];
KERNEL(past_a_constant_array) {
    out[INDEX] = table[threadIdx.x]; // OutOfBounds: offset 16 of `table` ... thread 4
}

KERNEL(atomic_in_a_header) {
    atomicAdd(out + 128 * one, 1); // OutOfBounds: offset 512 of argument 0
}

KERNEL(misaligned_vector) {
    *(uint4*)(out + one) = uint4{}; // Misaligned: 16 bytes at offset 4 of argument 0, whose address is not a multiple of 16
}

KERNEL(freed_on_the_device) {
    volatile unsigned* values = (unsigned*)malloc(8);
    values[0] = 1;
    free((void*)values);
    out[INDEX] = values[0]; // UseAfterFree: which was freed
}

KERNEL(no_barrier_between_warps) {
    __shared__ unsigned values[64];
    values[threadIdx.x] = INDEX; // Race: wrote 4 bytes at offset 128 of the shared variable `values` ... thread 32 ... another thread read it (bugs.cu:
    out[INDEX] = values[threadIdx.x ^ 32];
}

KERNEL(no_barrier_within_a_warp) {
    __shared__ unsigned values[64];
    values[threadIdx.x] = INDEX;
    out[INDEX] = values[threadIdx.x ^ 1]; // Race: read 4 bytes ... thread 0 ... another thread wrote it ... thread 1)
}

KERNEL(no_barrier_before_reuse) {
    __shared__ unsigned values[64];
    values[threadIdx.x] = 0;
    __syncthreads();
    out[INDEX] = values[0];
    if (threadIdx.x == 63) values[one - 1] = 0; // Race: thread 63 ... another thread read it
}

KERNEL(increment_with_no_atomic) {
    out[0] += 1; // Race: offset 0 of argument 0
}

KERNEL(blocks_write_one_byte) {
    if (threadIdx.x == 0) ((char*)out)[5] = blockIdx.x + 1; // Race: wrote 1 byte at offset 5 ... block 0 ... another thread wrote it
}

KERNEL(flag_with_no_fence) {
    if (INDEX == 0) { out[1] = 5; atomicExch(out, 1); }
    if (INDEX == 64) { while (!atomicAdd(out, 0)) {} __threadfence(); out[2] = out[one]; } // Race: read 4 bytes at offset 4 ... block 1
}

KERNEL(fence_of_too_small_a_scope) {
    if (INDEX == 0) { out[1] = 5; __threadfence_block(); atomicExch(out, 1); }
    if (INDEX == 64) { while (!atomicAdd(out, 0)) {} __threadfence(); out[2] = out[one]; } // Race: read 4 bytes at offset 4 ... block 1
}

KERNEL(adds_to_fresh_memory) {
    unsigned old = fresh[INDEX];
    out[INDEX] = old + 1; // Uninitialized: in a result that it stored ... it was read at bugs.cu:
}

KERNEL(atomic_on_fresh_memory) {
    atomicAdd(fresh, 1); // Uninitialized: in an atomic operation
}

KERNEL(index_from_unwritten_shared_memory) {
    __shared__ unsigned values[64];
    if (threadIdx.x < 63) values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[values[threadIdx.x] + 64 * blockIdx.x] = 1; // Uninitialized: as an address ... thread 63
}

KERNEL(branch_on_a_copy) {
    out[INDEX] = fresh[INDEX];
    __syncthreads();
    if (out[INDEX ^ 1] == 3) __trap(); // Uninitialized: in a condition
}

KERNEL(shuffle_from_an_ended_thread) {
    if (threadIdx.x >= 16) return;
    out[INDEX] = one + __shfl_down_sync(0xffff, INDEX, 1); // Uninitialized: thread 15 ... from a thread that took no part
}

KERNEL(copy_with_no_wait) {
    __shared__ unsigned values[64];
    values[threadIdx.x] = 0;
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((unsigned)__cvta_generic_to_shared(values + threadIdx.x)), "l"(out) : "memory");
    fresh[INDEX] = values[threadIdx.x] + 1; // Uninitialized: in a result that it stored
}

KERNEL(barrier_in_a_branch) {
    if (threadIdx.x < 16) __syncthreads(); // DivergentBarrier: only some threads reach ... skipped it and went on
    out[INDEX] = 1;
}

KERNEL(two_barriers) {
    for (unsigned at = threadIdx.x; at < 96 * one; at += 64) { fresh[blockIdx.x] = 1; __syncthreads(); }
    __syncthreads(); // DivergentBarrier: waits at a different one
}

KERNEL(mask_without_the_thread) {
    out[INDEX] = __shfl_sync(0xffff, one, 0); // DivergentBarrier: 0x0000ffff, which leaves out the thread itself ... thread 16
}

KERNEL(barriers_wait_for_each_other) {
    asm volatile("bar.sync %0, 64;" ::"r"(threadIdx.x / 32 + 1)); // Deadlock: at barrier 1 ... another waits at barrier 2
}

KERNEL(flag_that_nobody_sets) {
    while (!*(volatile unsigned*)out) {} // Deadlock: no running thread will write
}

KERNEL(assertion) {
    assert(INDEX != 70); // Assert: failed the assertion ` ... != 70` ... block 1, thread 6
}

KERNEL(trap) {
    if (INDEX == 3) __trap(); // Trap: thread 3
}

__device__ __noinline__ unsigned descend(unsigned depth) { return depth ? descend(depth + 1) * descend(depth + 2) + depth : 1; } // StackOverflow: 1024 calls
KERNEL(endless_recursion) { out[INDEX] = descend(one); }
