// Direct copies are assembly rather than builtins: clang cannot tell one stage of a tile from another, so it
// would wait for every load that it knew of before each read. It also leaves their hazards to us. M0 needs
// one idle cycle after it is written, and a scalar register five after a vector instruction writes it.
#include "emit/hip_moves.h"

#include <fmt/format.h>

#include <algorithm>

namespace tilewright::emit {
namespace {

/// A pointer to the place itself would be tested for null as it is converted.
std::string lds_address(const ir::Buffer& tile, const Expr& index, Operands& operands, Prelude& prelude) {
  const std::string helper =
      prelude.function("u32", "tw_lds_address", "const void* tile, i32 offset",
                       "return __builtin_amdgcn_readfirstlane(u32(u64((__attribute__((address_space(3))) "
                       "const void*)tile)) + offset);");
  return fmt::format("{}({}, {})", helper, operands.name(tile),
                     operands.value(index * bytes_of(tile->dtype)));
}

std::string through_buffer(Prelude& prelude) {
  return prelude.function(
      "void", "tw_buffer_to_lds", "u32 landing, const void* base, i32 offset",
      "const u32 low = __builtin_amdgcn_readfirstlane(u32(u64(base)));\n"
      "const u32 high = __builtin_amdgcn_readfirstlane(u32(u64(base) >> 32));\n"
      "const u32 __attribute__((ext_vector_type(4))) buffer = {low, high & 0xffff, 0x7ffffffe, 0x27000};\n"
      R"(asm volatile("s_nop 4\n\tbuffer_load_dwordx4 %0, %1, 0 offen lds" : : "v"(offset), "s"(buffer), )"
      R"("{m0}"(landing) : "memory");)");
}

/// A masked lane loads zeros from elsewhere. If it did not load, a wave's count of loads would vary.
std::string through_pointer(Prelude& prelude) {
  prelude.define("tw_zeros", "static const __attribute__((device, aligned(16))) u32 tw_zeros[4] = {};");
  return prelude.function(
      "void", "tw_global_to_lds", "u32 landing, const void* source, bool inside",
      R"(asm volatile("s_nop 0\n\tglobal_load_lds_dwordx4 %0, off" : : "v"(inside ? source : tw_zeros), )"
      R"("{m0}"(landing) : "memory");)");
}

}  // namespace

std::string direct_copy(const ir::Move& move, Operands& operands, Prelude& prelude) {
  const std::string landing = lds_address(move.target.buffer, move.landing, operands, prelude);
  if (move.base.defined()) {
    const std::string helper = through_buffer(prelude);
    const std::string base = operands.address({move.source.buffer, {move.base}});
    const Expr offset = cast(move.source.indices[0] - move.base, DType::Int32);
    return fmt::format("{}({}, {}, {})", helper, landing, base,
                       operands.value(offset * bytes_of(move.source.buffer->dtype)));
  }
  const std::string helper = through_pointer(prelude);
  const std::string source = operands.address(move.source);
  return fmt::format("{}({}, {}, {})", helper, landing, source,
                     move.guard.defined() ? operands.value(move.guard) : "true");
}

std::string transposing_read(const ir::Move& move, const std::string& word, Operands& operands,
                             Prelude& prelude) {
  const int bits = bits_of(move.source.buffer->dtype);
  const std::string helper =
      prelude.function(word, fmt::format("tw_transposing_read{}", bits), "const void* source",
                       fmt::format("typedef {} __attribute__((ext_vector_type({}))) vector;\n"
                                   "return __builtin_bit_cast({}, "
                                   "__builtin_amdgcn_ds_read_tr{}_b64_{}((__attribute__((address_space(3))) "
                                   "vector*)source));",
                                   bits == 16 ? "short" : "int", bits == 16 ? 4 : 2, word, bits,
                                   bits == 16 ? "v4i16" : "v2i32"));
  return fmt::format("{}({})", helper, operands.address(move.source));
}

std::string wait_for_loads(int64_t count) {
  constexpr int64_t kMostCounted = 63;
  constexpr int64_t kOtherCounters = 0xf70;
  const int64_t loads = std::min(count, kMostCounted);
  return fmt::format("__builtin_amdgcn_s_waitcnt({:#x})", kOtherCounters | loads % 16 | loads / 16 << 14);
}

}  // namespace tilewright::emit
