#pragma once

// The linker keeps one copy of this for the kernels of both files.
inline __device__ __noinline__ int mirrored(int value) {
  extern __shared__ int values[];
  values[threadIdx.x] = value;
  __syncthreads();
  return values[blockDim.x - 1 - threadIdx.x];
}

void fill_from_other_file(int* out);
