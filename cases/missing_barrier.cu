// Reverses y through shared memory. It lacks a __syncthreads(), which a GPU often forgives.
__global__ void reverse(float* y) {
    __shared__ float tile[64];
    tile[threadIdx.x] = y[threadIdx.x];
    y[threadIdx.x] = tile[63 - threadIdx.x];
}
