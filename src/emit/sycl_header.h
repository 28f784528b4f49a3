#pragma once

#include <optional>
#include <string>
#include <string_view>

// The header that gives SYCL code NVIDIA's warp-level instructions. docs/sycl.md describes it.
namespace tilewright::emit {

inline constexpr std::string_view kSyclHeaderName = "tilewright_ptx.h";

/// The files in shipped/, with the forms and lane maps of the instruction records between them.
const std::string& sycl_header();

/// How to call one mma.sync form: `function(d, a, b, c)`, each operand an array.
struct SyclMma {
  struct Registers {
    std::string_view type;
    int count = 0;
  };
  /// The qualified name of the form's type.
  std::string form;
  std::string function;
  Registers d, a, b, c;
};

/// Takes a PTX name such as "mma.sync.aligned.m8n8k16.row.col.satfinite.s32.s8.s8.s32". Only its layouts
/// among themselves, and its types, must be in order. Nothing if the header lacks the form.
std::optional<SyclMma> find_sycl_mma(std::string_view ptx_name);

}  // namespace tilewright::emit
