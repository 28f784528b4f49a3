#include <fmt/core.h>

#include "arch/families.h"
#include "arch/nvidia_fragments.h"

// Volta's m8n8k4 f16, which later chips run as ordinary float32 code. Lanes 4q to 4q + 3, with those 16
// further on, compute block q.
namespace tilewright::arch {
namespace {

using enum layout::Input;
using layout::Layout;

constexpr int kRow = 0;
constexpr int kColumn = 1;
constexpr int kBlock = 2;

/// A lane holds one row of A or one column of B if `along_k`, and otherwise half of one k. `outer` is the
/// axis that is not K.
Layout factor(int outer, bool along_k) {
  const int depth = 1 - outer;
  return {3,
          {{Register, 4, along_k ? depth : outer, 1},
           {Thread, 4, along_k ? outer : depth, 1},
           {Thread, 4, kBlock, 1},
           {Thread, 2, outer, 4}}};
}

Layout result(DType type) {
  if (type == DType::Float16)
    return {3,
            {{Register, 8, kColumn, 1}, {Thread, 4, kRow, 1}, {Thread, 4, kBlock, 1}, {Thread, 2, kRow, 4}}};
  return {3,
          {{Register, 2, kColumn, 1},
           {Register, 2, kRow, 2},
           {Register, 2, kColumn, 4},
           {Thread, 2, kRow, 1},
           {Thread, 2, kColumn, 2},
           {Thread, 4, kBlock, 1},
           {Thread, 2, kRow, 4}}};
}

Instruction record(std::string_view a_order, std::string_view b_order, DType type) {
  return {.name = fmt::format("mma.sync.aligned.m8n8k4.{0}.{1}.{2}.f16.f16.{2}", a_order, b_order,
                              nvidia::ptx_name(type)),
          .m = 8,
          .n = 8,
          .k = 4,
          .blocks = 4,
          .a_type = DType::Float16,
          .b_type = DType::Float16,
          .d_type = type,
          .lanes = 32,
          .a = factor(kRow, a_order == "row"),
          .b = factor(kColumn, b_order == "col"),
          .d = result(type),
          .targets = {"sm_80", "sm_89", "sm_90a", "sycl"},
          // Its 32 FMAs a lane, on an A100's 16 float32 units.
          .cycles = 64};
}

}  // namespace

std::vector<Instruction> mma_quad_pair_instructions() {
  std::vector<Instruction> records;
  for (const char* a_order : {"row", "col"}) {
    for (const char* b_order : {"col", "row"}) {
      for (const DType type : {DType::Float32, DType::Float16})
        records.push_back(record(a_order, b_order, type));
    }
  }
  return records;
}

}  // namespace tilewright::arch
