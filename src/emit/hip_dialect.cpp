#include <algorithm>
#include <array>

#include "emit/casts.h"
#include "emit/hip_moves.h"
#include "emit/math.h"
#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

using ir::Op;
using ir::SyncKind;

class HipDialect final : public Dialect {
 public:
  HipDialect(const arch::Target& target, Prelude& prelude) : target_(target), prelude_(prelude) {
    prelude.function_qualifiers = "static inline __attribute__((device, always_inline))";
  }

  std::string entry_point(const ir::Kernel& kernel) override {
    threads_ = kernel.threads;
    // Without the exact size, clang budgets registers for 1024 threads.
    return fmt::format(
        R"(extern "C" __attribute__((global, amdgpu_flat_work_group_size({0}, {0}))) void {1})", threads_,
        kernel.name);
  }

  std::string shared_memory(const std::string& name, int64_t bytes) override {
    // A narrow atomic swaps a whole word.
    return fmt::format("__attribute__((shared, aligned(1024))) unsigned char {}[{}]", name,
                       round_up(bytes, 4));
  }

  std::string word_type(int bytes) override {
    const std::string name = fmt::format("tw_bytes{}", bytes);
    const std::string element =
        prelude_.type(bytes >= 4 ? DType::UInt32 : (bytes == 2 ? DType::UInt16 : DType::UInt8));
    const std::string lanes = bytes > 4 ? fmt::format(", ext_vector_type({})", bytes / 4) : "";
    return prelude_.define(name,
                           fmt::format("typedef {} {} __attribute__((may_alias{}));", element, name, lanes));
  }

  std::string widening(DType from) override {
    return from == DType::Float16 ? "return tw_bits<_Float16>(x);" : "";
  }
  std::string narrowing(DType to) override {
    return to == DType::Float16 ? "return tw_bits<u16>(_Float16(x));" : "";
  }

  std::string math_function(std::string_view name, DType type) override {
    return hip_math(name, type, target_, prelude_);
  }

  std::string intrinsic(const Expr& e, Operands& operands) override {
    switch (e->op) {
      case Op::ShuffleXor:
        return fmt::format("{}({}, {})", shuffle_function(), operands.value(e->args[0]), e->args[1]->bits);
      case Op::ThreadIndex: return "i32(__builtin_amdgcn_workitem_id_x())";
      case Op::LaneIndex: return fmt::format("i32(__builtin_amdgcn_workitem_id_x() % {})", target_.lanes);
      case Op::WarpIndex:
        return fmt::format("__builtin_amdgcn_readfirstlane(i32(__builtin_amdgcn_workitem_id_x() / {}))",
                           target_.lanes);
      case Op::BlockIndex: return fmt::format("i32(__builtin_amdgcn_workgroup_id_{}())", "xyz"[e->bits]);
      // The hardware counts the grid in threads.
      case Op::GridSize:
        return fmt::format("i32(__builtin_amdgcn_grid_size_{}() / {})", "xyz"[e->bits],
                           e -> bits == 0 ? threads_ : 1);
      default: internal_error("an intrinsic has no HIP spelling");
    }
  }

  std::string asynchronous_move(const ir::Move& move, Operands& operands) override {
    return direct_copy(move, operands, prelude_);
  }

  std::string transposing_read(const ir::Move& move, Operands& operands) override {
    return emit::transposing_read(move, word_type(8), operands, prelude_);
  }

  std::string buffer_load(const ir::Move& move, Operands& operands) override {
    const int element = bytes_of(move.source.buffer->dtype);
    const int bytes = move.count * element;
    // The descriptor's last word asks for raw 32-bit data. RDNA must also be told to check plain offsets.
    const unsigned format = target_.lanes == 64 ? 0x27000 : 0x31027000;
    const std::string helper = prelude_.function(
        word_type(bytes), fmt::format("tw_buffer_load{}", bytes), "const void* base, i32 offset",
        fmt::format(
            "const auto buffer = __builtin_amdgcn_make_buffer_rsrc((void*)base, 0, 0x7ffffffe, {:#x});\n"
            "return __builtin_amdgcn_raw_buffer_load_b{}(buffer, offset, 0, 0);",
            format, bytes * 8));
    const std::string base = operands.address({move.source.buffer, {move.base}});
    return fmt::format("{}({}, {})", helper, base,
                       operands.value(cast(move.source.indices[0] - move.base, DType::Int32) * element));
  }

  std::string statement(const ir::Mma& mma, Operands& operands) override {
    const arch::Instruction& instruction = *mma.instruction;
    const arch::Builtin& builtin = instruction.builtin;
    const auto declare = [](std::string_view name, const std::string& element, int count) {
      const std::string lanes = count > 1 ? fmt::format(" __attribute__((ext_vector_type({})))", count) : "";
      return fmt::format("{1}{2} {0};\n__builtin_memcpy(&{0}, {0}_registers, sizeof {0});\n", name, element,
                         lanes);
    };
    const std::string body =
        declare("a", builtin.a_element, builtin.a_count) + declare("b", builtin.b_element, builtin.b_count) +
        declare("d", builtin.d_element, builtin.d_count) + "d = " +
        fmt::format(fmt::runtime(builtin.call), fmt::arg("a", "a"), fmt::arg("b", "b"), fmt::arg("c", "d"),
                    fmt::arg("a_scale", "*(const unsigned char*)a_scale"),
                    fmt::arg("b_scale", "*(const unsigned char*)b_scale")) +
        ";\n__builtin_memcpy(d_registers, &d, sizeof d);";
    // One mnemonic may serve several types.
    const std::string name =
        fmt::format("tw_{}_{}_{}", instruction.name, info_of(instruction.a_type).short_name,
                    info_of(instruction.b_type).short_name);
    std::string parameters = "void* d_registers, const void* a_registers, const void* b_registers";
    if (instruction.scales) parameters += ", const void* a_scale, const void* b_scale";
    std::string call = prelude_.function("void", name, parameters, body) + "(" + operands.address(mma.d);
    for (const ir::Access& operand : {mma.a.start, mma.b.start, mma.a_scale, mma.b_scale}) {
      if (operand.buffer) call += ", " + operands.address(operand);
    }
    return call + ")";
  }

  std::string statement(const ir::Sync& sync, Operands& /*operands*/) override {
    // The hardware counts each load as a group.
    if (sync.kind == SyncKind::CopyCommit) return "";
    // On RDNA the barrier that follows waits for loads anyway.
    if (sync.kind == SyncKind::CopyWait) return target_.lanes == 64 ? wait_for_loads(sync.count) : "";
    ensure(sync.kind == SyncKind::BlockBarrier || sync.kind == SyncKind::WarpBarrier,
           "a synchronisation has no HIP spelling");
    const bool block = sync.kind == SyncKind::BlockBarrier;
    return prelude_.function(
               "void", block ? "tw_block_barrier" : "tw_wave_barrier", "",
               fmt::format(
                   "__builtin_amdgcn_fence(__ATOMIC_RELEASE, \"{0}\");\n{2}__builtin_amdgcn_{1}_barrier();\n"
                   "__builtin_amdgcn_fence(__ATOMIC_ACQUIRE, \"{0}\");",
                   block ? "workgroup" : "wavefront", block ? "s" : "wave", block ? wait_for_stores() : "")) +
           "()";
  }

 private:
  /// clang 22 drops the fence's own wait at the head of a loop whose first iteration has no need of it.
  std::string_view wait_for_stores() const {
    if (target_.lanes == 64) return "__builtin_amdgcn_s_waitcnt(0xc07f);\n";
    return "#ifdef __GFX12__\nasm volatile(\"s_wait_storecnt_dscnt 0\");\n#else\n"
           "asm volatile(\"s_waitcnt lgkmcnt(0)\\ns_waitcnt_vscnt null, 0\");\n#endif\n";
  }

  std::string shuffle_function() {
    return prelude_.function(
        "T", "tw_shuffle_xor", "T value, i32 mask",
        fmt::format(
            "i32 words[(sizeof value + 3) / 4] = {{}};\n__builtin_memcpy(words, &value, sizeof value);\n"
            "for (i32& word : words) word = __builtin_amdgcn_ds_bpermute((__builtin_amdgcn_workitem_id_x() % "
            "{} ^ mask) * 4, word);\n"
            "__builtin_memcpy(&value, words, sizeof value);\nreturn value;",
            target_.lanes),
        "class T");
  }

  const arch::Target& target_;
  Prelude& prelude_;
  int threads_ = 0;
};

}  // namespace

std::unique_ptr<Dialect> make_hip_dialect(const arch::Target& target, Prelude& prelude) {
  return std::make_unique<HipDialect>(target, prelude);
}

}  // namespace tilewright::emit
