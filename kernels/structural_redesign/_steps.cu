#include <cuda_fp16.h>

struct __align__(16) Chunk { half at[8]; };  // each thread handles one; `width` is the chunks in a row

extern "C" __global__ void gather(const Chunk* x, const int* tokens, Chunk* padded, int width, int chunks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= chunks) return;
    int token = tokens[i / width];
    uint4 bytes = {};  // a row of padding is all zeros
    if (token >= 0) bytes = reinterpret_cast<const uint4*>(x)[token * width + i % width];
    reinterpret_cast<uint4*>(padded)[i] = bytes;
}

__device__ Chunk load(const Chunk& from) {
    uint4 bytes = reinterpret_cast<const uint4&>(from);
    return reinterpret_cast<Chunk&>(bytes);
}
__device__ void store(Chunk& to, Chunk chunk) { reinterpret_cast<uint4&>(to) = reinterpret_cast<uint4&>(chunk); }

extern "C" __global__ void activate(Chunk* h, int chunks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= chunks) return;
    Chunk chunk = load(h[i]);
    for (half& z : chunk.at) z = __fdividef(z, 1 + __expf(-float(z)));
    store(h[i], chunk);
}

extern "C" __global__ void combine(const Chunk* h, const int2* places, const half2* gates, Chunk* y,
                                   int width, int chunks) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= chunks) return;
    int2 place = places[i / width];
    float2 gate = __half22float2(gates[i / width]);
    Chunk first = load(h[place.x * width + i % width]), second = load(h[place.y * width + i % width]);
    for (int j = 0; j < 8; ++j) first.at[j] = gate.x * float(first.at[j]) + gate.y * float(second.at[j]);
    store(y[i], first);
}
