constexpr int EIGHTS = 2;  // for each thread: numbers threadIdx.x and threadIdx.x + blockDim.x of a row

// The block writes one row of dx, and each thread adds its columns' terms of dweight to `terms`.
// `x`, `dy` and `dx` point to that row, which has `width` Eights.
__device__ void backward_row(float (&terms)[EIGHTS][8], const Eight* x, const Eight* weight, float rstd,
                             const Eight* dy, Eight* dx, int width, int slot) {
    // <gap> Load the three rows once, with zeros past their end. Take the sum, and then write.
    Eight xs[EIGHTS] = {}, dys[EIGHTS] = {}, weights[EIGHTS] = {};
    for (int e = 0; e < EIGHTS; ++e)
        if (int at = threadIdx.x + e * blockDim.x; at < width)
            xs[e] = load_once(&x[at]), dys[e] = load_once(&dy[at]), weights[e] = weight[at];
    float sum = 0;
    for (int e = 0; e < EIGHTS; ++e)
        for (int i = 0; i < 8; ++i) {
            float term = dys[e][i] * xs[e][i] * rstd;
            terms[e][i] += term;
            sum += term * weights[e][i];
        }
    float pull = block_sum(sum, slot) / (8 * width) * rstd;
    for (int e = 0; e < EIGHTS; ++e) {
        float results[8];
        for (int i = 0; i < 8; ++i) results[i] = rstd * (dys[e][i] * weights[e][i] - xs[e][i] * pull);
        Eight rounded;
        rounded.set(results);
        if (int at = threadIdx.x + e * blockDim.x; at < width) dx[at] = rounded;
    }
    // </gap>
}

extern "C" __global__ void __launch_bounds__(1024) block_per_row(
    const Eight* x, const Eight* weight, const float* rstd, const Eight* dy, Eight* dx, float* dweight, int width) {
    int start = blockIdx.x * width;
    float terms[EIGHTS][8] = {};
    backward_row(terms, x + start, weight, rstd[blockIdx.x], dy + start, dx + start, width, 0);
    for (int e = 0; e < EIGHTS; ++e)
        if (int at = threadIdx.x + e * blockDim.x; at < width)
            for (int i = 0; i < 8; ++i) atomicAdd(&dweight[8 * at + i], terms[e][i]);
}
