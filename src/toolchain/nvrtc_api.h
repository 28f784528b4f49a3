#pragma once

#include <cstddef>

// The part of nvrtc.h that we call. tests/runtime/declarations_test.cpp holds it against the real header.
namespace tilewright::toolchain {

struct NvrtcProgramObject;
using NvrtcProgram = NvrtcProgramObject*;

/// Each returns 0 on success.
struct NvrtcApi {
  int (*version)(int* major, int* minor);
  const char* (*error_string)(int result);
  int (*create_program)(NvrtcProgram* program, const char* source, const char* name, int header_count,
                        const char* const* headers, const char* const* header_names);
  int (*destroy_program)(NvrtcProgram* program);
  int (*compile_program)(NvrtcProgram program, int option_count, const char* const* options);
  int (*log_size)(NvrtcProgram program, std::size_t* size);
  int (*log)(NvrtcProgram program, char* text);
  int (*ptx_size)(NvrtcProgram program, std::size_t* size);
  int (*ptx)(NvrtcProgram program, char* text);
  int (*cubin_size)(NvrtcProgram program, std::size_t* size);
  int (*cubin)(NvrtcProgram program, char* bytes);

  /// Calls `visit(member, symbol)` for each function.
  template <class Visit>
  void for_each(Visit visit) {
    visit(version, "nvrtcVersion");
    visit(error_string, "nvrtcGetErrorString");
    visit(create_program, "nvrtcCreateProgram");
    visit(destroy_program, "nvrtcDestroyProgram");
    visit(compile_program, "nvrtcCompileProgram");
    visit(log_size, "nvrtcGetProgramLogSize");
    visit(log, "nvrtcGetProgramLog");
    visit(ptx_size, "nvrtcGetPTXSize");
    visit(ptx, "nvrtcGetPTX");
    visit(cubin_size, "nvrtcGetCUBINSize");
    visit(cubin, "nvrtcGetCUBIN");
  }
};

/// Loads NVRTC if need be. Throws ToolchainError.
const NvrtcApi& nvrtc_api();

}  // namespace tilewright::toolchain
