#include "mirror.cuh"

// language.cu has a kernel of this name too.
static __global__ void fill(int* out) { out[threadIdx.x] = mirrored(3 * threadIdx.x); }

void fill_from_other_file(int* out) { fill<<<1, 40, 40 * sizeof(int)>>>(out); }
