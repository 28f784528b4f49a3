#include <fmt/core.h>

#include "arch/families.h"
#include "arch/nvidia_fragments.h"

namespace tilewright::arch {
namespace {

using enum DType;

constexpr int kN = 8;

struct Shape {
  int m;
  int k;
};

struct Forms {
  /// A and B may each be any of these.
  std::vector<DType> inputs;
  DType result;
  std::vector<Shape> shapes;
  std::vector<std::string> targets;
  /// Of one tensor core of the first target's chip.
  int products_per_cycle;
};

std::vector<Forms> all_forms() {
  const std::vector<std::string> since_ampere{"sm_80", "sm_89", "sm_90a", "sycl"};
  return {
      {{Float16}, Float32, {{16, 8}, {16, 16}}, since_ampere, 256},
      {{Float16}, Float16, {{16, 8}, {16, 16}}, since_ampere, 256},
      {{BFloat16}, Float32, {{16, 8}, {16, 16}}, since_ampere, 256},
      {{TFloat32}, Float32, {{16, 4}, {16, 8}}, since_ampere, 128},
      {{Float8E4M3, Float8E5M2}, Float32, {{16, 32}}, {"sm_89", "sm_90a", "sycl"}, 128},
      {{Int8, UInt8}, Int32, {{8, 16}, {16, 16}, {16, 32}}, since_ampere, 512},
      {{Int4, UInt4}, Int32, {{8, 32}, {16, 32}, {16, 64}}, since_ampere, 1024},
      {{Float64}, Float64, {{8, 4}}, since_ampere, 16},
      {{Float64}, Float64, {{16, 4}, {16, 8}, {16, 16}}, {"sm_90a", "sycl"}, 32},
  };
}

Instruction record(const Forms& forms, Shape shape, DType a, DType b) {
  using nvidia::ptx_name;
  return {.name = fmt::format("mma.sync.aligned.m{}n{}k{}.row.col.{}.{}.{}.{}", shape.m, kN, shape.k,
                              ptx_name(forms.result), ptx_name(a), ptx_name(b), ptx_name(forms.result)),
          .m = shape.m,
          .n = kN,
          .k = shape.k,
          .a_type = a,
          .b_type = b,
          .d_type = forms.result,
          .lanes = 32,
          .a = nvidia::a_fragment(shape.m, shape.k, a),
          .b = nvidia::b_fragment(shape.k, b),
          .d = nvidia::d_fragment(shape.m, kN),
          .targets = forms.targets,
          .cycles = shape.m * kN * shape.k / forms.products_per_cycle};
}

}  // namespace

std::vector<Instruction> mma_sync_instructions() { return expand_rows(all_forms(), record); }

}  // namespace tilewright::arch
