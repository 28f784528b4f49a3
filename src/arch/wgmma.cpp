#include <fmt/core.h>

#include "arch/families.h"
#include "arch/nvidia_fragments.h"

namespace tilewright::arch {
namespace {

using enum DType;

constexpr int kM = 64;
constexpr int kWidest = 256;
/// K is as many elements as fill this.
constexpr int kRowBits = 256;

struct Forms {
  /// A and B may each be any of these.
  std::vector<DType> inputs;
  DType result;
};

std::vector<Forms> all_forms() {
  return {{{Float16}, Float32},
          {{Float16}, Float16},
          {{BFloat16}, Float32},
          {{TFloat32}, Float32},
          {{Float8E4M3, Float8E5M2}, Float32},
          {{Int8, UInt8}, Int32}};
}

int next_width(int n, DType result) { return n + (result == Int32 && n >= 32 ? 16 : 8); }

Instruction record(int n, DType a, DType b, DType result) {
  using nvidia::ptx_name;
  const int k = kRowBits / bits_of(a);
  return {.name = fmt::format("wgmma.mma_async.sync.aligned.m{}n{}k{}.{}.{}.{}", kM, n, k, ptx_name(result),
                              ptx_name(a), ptx_name(b)),
          .m = kM,
          .n = n,
          .k = k,
          .a_type = a,
          .b_type = b,
          .d_type = result,
          .lanes = 128,
          .a = nvidia::a_fragment(kM, k, a),
          .b = std::nullopt,
          .d = nvidia::d_fragment(kM, n),
          .asynchronous = true,
          .transposes_shared = bits_of(a) == 16,
          .targets = {"sm_90a"},
          // An H100's multiprocessor finishes two columns a cycle, whatever the type.
          .cycles = n / 2};
}

}  // namespace

std::vector<Instruction> wgmma_instructions() {
  std::vector<Instruction> records;
  for (const auto& [inputs, result] : all_forms()) {
    for (const DType a : inputs) {
      for (const DType b : inputs) {
        for (int n = 8; n <= kWidest; n = next_width(n, result)) records.push_back(record(n, a, b, result));
      }
    }
  }
  return records;
}

}  // namespace tilewright::arch
