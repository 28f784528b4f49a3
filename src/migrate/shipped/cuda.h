// CUDA's built-in types, intrinsics and runtime on SYCL, for sources that `tilewright migrate` wrote.
// Names that start with tw_ or TW_ are for the code that it generates.
//
// These macros may be defined first:
//   TILEWRIGHT_CUDA_ARCH   What device code sees as __CUDA_ARCH__. By default 890, the last chip before
//   wgmma. TILEWRIGHT_EXACT_MMA   mma rounds as an H100 does.
#pragma once

#if !defined(SYCL_LANGUAGE_VERSION) || __cplusplus < 202002L
#error "compile with icpx -fsycl -std=c++20; CMakeLists.txt has the other flags that this code needs"
#endif

#ifndef TILEWRIGHT_CUDA_ARCH
#define TILEWRIGHT_CUDA_ARCH 890
#endif

// nvcc includes these unasked.
#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "asm.h"
#include "atomics.h"
#include "float8.h"
#include "groups.h"
#include "half_functions.h"
#include "integers.h"
#include "kernel.h"
#include "ptx.h"
#include "runtime.h"
#include "warp.h"
#include "wmma.h"

// It renames functions that the headers above take from SYCL.
#include "device_math.h"

// These come last, since SYCL's own headers test them.
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION CUDART_VERSION
#ifdef __SYCL_DEVICE_ONLY__
#define __CUDA_ARCH__ TILEWRIGHT_CUDA_ARCH
#endif

#define __host__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)

// The migrator removes each of these that it translates.
#define __global__ _Pragma("GCC error \"this kernel was not translated; see migration-report.txt\"")
#define TW_UNTRANSLATED_VARIABLE \
  _Pragma("GCC error \"this variable was not translated; see migration-report.txt\"")
#define __shared__ TW_UNTRANSLATED_VARIABLE
#define __constant__ TW_UNTRANSLATED_VARIABLE
#define __managed__ TW_UNTRANSLATED_VARIABLE
