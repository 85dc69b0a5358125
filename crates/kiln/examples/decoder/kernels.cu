// The kernels of a Llama-style decoder. A row is one token of one sequence. Sums are in float.
// HEAD is the size of a head, PAGE the tokens in a page, and BLOCK the threads in a block.
#include <cuda_bf16.h>

typedef __nv_bfloat16 bf16;
constexpr int WARP = 32;

// Where the rows of one pass are: each sequence has `length` of them, from position `*start` on.
struct Rows {
    int length, pages_per_sequence;
    __device__ int sequence(int row) const { return row / length; }
    __device__ int position(int row, const int* start) const { return *start + row % length; }
    // A page holds a key and then a value for each of its tokens, each of `width` numbers.
    __device__ bf16* key(bf16* const* table, int row, int position, int width) const {
        return table[sequence(row) * pages_per_sequence + position / PAGE] + position % PAGE * 2 * width;
    }
};

struct Sum { __device__ float operator()(float a, float b) const { return a + b; } };
struct Max { __device__ float operator()(float a, float b) const { return fmaxf(a, b); } };

template <class Op> __device__ float over_warp(float x, Op op) {
    for (int step = WARP / 2; step; step /= 2) x = op(x, __shfl_xor_sync(~0u, x, step));
    return x;
}

template <class Op> __device__ float over_block(float x, Op op) {
    __shared__ float of_warp[WARP];
    x = over_warp(x, op);
    __syncthreads();
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = x;
    __syncthreads();
    x = of_warp[0];
    for (int warp = 1; warp < blockDim.x / WARP; warp++) x = op(x, of_warp[warp]);
    return x;
}

// Of eight numbers each, which one load brings.
__device__ float dot(uint4 a, uint4 b) {
    const bf16 *x = (const bf16*)&a, *y = (const bf16*)&b;
    float sum = 0;
    for (int i = 0; i < 8; i++) sum += float(x[i]) * float(y[i]);
    return sum;
}

// Between 0 and 1, and never either.
__device__ float uniform(unsigned seed, unsigned index) {
    unsigned x = index * 0x9e3779b9u + seed * 0x7f4a7c15u;
    for (int round = 0; round < 2; round++) x = (x ^ x >> 16) * 0x45d9f3bu + seed;
    return ((x >> 9) + 0.5f) / (1 << 23);
}

extern "C" {

__global__ void randomize(bf16* out, unsigned seed, float mean, float spread, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = mean + spread * (2 * uniform(seed, i) - 1);
}

// One block for each row. `tokens` has `capacity` places for each sequence.
__global__ void embed(const bf16* table, const unsigned* tokens, const int* start, Rows rows, int capacity,
                      bf16* out, int width) {
    size_t token = tokens[rows.sequence(blockIdx.x) * capacity + rows.position(blockIdx.x, start)];
    for (int i = threadIdx.x; i < width; i += blockDim.x) out[blockIdx.x * width + i] = table[token * width + i];
}

// One block for each row of `out`, which comes from the last of every `stride` rows.
__global__ void rms_norm(const bf16* x, const bf16* weight, bf16* out, int width, int stride, float epsilon) {
    x += ((blockIdx.x + 1) * stride - 1) * width;
    float squares = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) squares += float(x[i]) * float(x[i]);
    float scale = rsqrtf(over_block(squares, Sum()) / width + epsilon);
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        out[blockIdx.x * width + i] = float(x[i]) * scale * float(weight[i]);
}

// One warp for each output, and a grid's row for each row. `inputs` is a multiple of 8.
__global__ void matvec(const bf16* weight, const bf16* x, bf16* out, int inputs, int outputs) {
    size_t output = (blockIdx.x * blockDim.x + threadIdx.x) / WARP;
    if (output >= outputs) return;
    const uint4 *w = (const uint4*)(weight + output * inputs), *row = (const uint4*)(x + blockIdx.y * inputs);
    float sum = 0;
#pragma unroll 8
    for (int i = threadIdx.x % WARP; i < inputs / 8; i += WARP) sum += dot(w[i], row[i]);
    sum = over_warp(sum, Sum());
    if (threadIdx.x % WARP == 0) out[blockIdx.y * outputs + output] = sum;
}

// A block of HEAD / 2 threads for each head and row.
__global__ void rope(bf16* x, const float* frequencies, const int* start, Rows rows) {
    x += (blockIdx.y * gridDim.x + blockIdx.x) * HEAD + threadIdx.x;
    float sine, cosine, a = x[0], b = x[HEAD / 2];
    sincosf(rows.position(blockIdx.y, start) * frequencies[threadIdx.x], &sine, &cosine);
    x[0] = a * cosine - b * sine;
    x[HEAD / 2] = b * cosine + a * sine;
}

// One block for each row.
__global__ void store(const bf16* k, const bf16* v, bf16* const* table, const int* start, Rows rows, int width) {
    bf16* key = rows.key(table, blockIdx.x, rows.position(blockIdx.x, start), width);
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
        key[i] = k[blockIdx.x * width + i];
        key[width + i] = v[blockIdx.x * width + i];
    }
}

// One block for each head and row. Groups of heads share a key and a value.
__global__ void attend(const bf16* q, bf16* const* table, const int* start, Rows rows, int width, bf16* out) {
    extern __shared__ float weights[]; // one for each position
    __shared__ float partial[BLOCK];
    int row = blockIdx.y, seen = rows.position(row, start) + 1, head = (row * gridDim.x + blockIdx.x) * HEAD;
    int shared_head = blockIdx.x / (gridDim.x * HEAD / width) * HEAD;
    float highest = -1e30f, total = 0;
    for (int at = threadIdx.x; at < seen; at += BLOCK) {
        const uint4* key = (const uint4*)(rows.key(table, row, at, width) + shared_head);
        float score = 0;
        for (int i = 0; i < HEAD / 8; i++) score += dot(((const uint4*)(q + head))[i], key[i]);
        highest = fmaxf(highest, weights[at] = score * rsqrtf(HEAD));
    }
    highest = over_block(highest, Max());
    for (int at = threadIdx.x; at < seen; at += BLOCK) total += weights[at] = expf(weights[at] - highest);
    total = over_block(total, Sum());

    float sum = 0;
#pragma unroll 8
    for (int at = threadIdx.x / HEAD; at < seen; at += BLOCK / HEAD)
        sum += weights[at] * float(rows.key(table, row, at, width)[width + shared_head + threadIdx.x % HEAD]);
    partial[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= HEAD) return;
    for (int i = threadIdx.x + HEAD; i < BLOCK; i += HEAD) sum += partial[i];
    out[head + threadIdx.x] = sum / total;
}

__global__ void add(bf16* x, const bf16* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = float(x[i]) + float(y[i]);
}

__global__ void swiglu(bf16* gate, const bf16* up, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) gate[i] = float(gate[i]) / (1 + expf(-float(gate[i]))) * float(up[i]);
}

// One block for each sequence. The highest logit after Gumbel noise is a sample of the softmax.
__global__ void sample(const bf16* logits, int vocabulary, float temperature, const int* start, Rows rows,
                       unsigned* tokens, int capacity) {
    int place = blockIdx.x * capacity + *start + rows.length, best = 0;
    float highest = -1e30f;
    for (int i = threadIdx.x; i < vocabulary; i += blockDim.x) {
        float noise = -__logf(-logf(uniform(place, i)));
        float score = float(logits[blockIdx.x * vocabulary + i]) + temperature * noise;
        if (score > highest) highest = score, best = i;
    }
    bool is_highest = highest == over_block(highest, Max());
    best = over_block(is_highest ? best : 0, Max());
    if (threadIdx.x == 0) tokens[place] = best;
}

__global__ void advance(int* start, Rows rows) { *start += rows.length; }

}
