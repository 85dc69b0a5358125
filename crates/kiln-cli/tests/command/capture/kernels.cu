// The kernels of driver_api.py. It loads them twice, with another SHIFT.
struct Span {
    int count;
    float* data;
};

__constant__ float weights[4];

extern "C" {

__global__ void axpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i] + SHIFT;
}

__global__ void axpy_twice(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += 2 * a * x[i];
}

__global__ void gather(const float* const* table, Span out) {
    int i = threadIdx.x;
    if (i < out.count) out.data[i] = table[i % 3][i] * weights[i % 4];
}

__global__ void last_of(const float* x, float* y, int n) { y[threadIdx.x] = x[n - 1 - threadIdx.x]; }

__global__ void timed(long long* out) { *out = clock64(); }

__global__ void sample(cudaTextureObject_t texture, float* out) { out[threadIdx.x] = tex1Dfetch<float>(texture, threadIdx.x); }
}
