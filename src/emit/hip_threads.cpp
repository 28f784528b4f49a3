#include <array>

#include "emit/thread_dialect.h"
#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

using ir::AtomicKind;

class HipThreads final : public ThreadDialect {
 public:
  HipThreads(const arch::Target& target, Prelude& prelude) : target_(target), prelude_(prelude) {}

  std::string atomic(const AtomicForm& form) override {
    constexpr std::array kNames{"fetch_add", "fetch_max", "fetch_min", "fetch_and",
                                "fetch_or",  "fetch_xor", "exchange"};
    const std::string_view scope =
        form.space == ir::Space::Shared ? "__HIP_MEMORY_SCOPE_WORKGROUP" : "__HIP_MEMORY_SCOPE_AGENT";
    if (form.kind == AtomicKind::Load)
      return fmt::format("return __hip_atomic_load(p, __ATOMIC_RELAXED, {});", scope);
    if (form.kind == AtomicKind::Store)
      return fmt::format("__hip_atomic_store(p, v0, __ATOMIC_RELAXED, {});", scope);
    if (form.count > 1 || bytes_of(form.type) < 4 || (is_float(form.type) && form.kind != AtomicKind::Add))
      return "";
    if (form.kind == AtomicKind::CompareSwap) {
      return fmt::format(
          "__hip_atomic_compare_exchange_strong(p, &expected, v0, __ATOMIC_RELAXED, __ATOMIC_RELAXED, {});\n"
          "return expected;",
          scope);
    }
    // Without the attribute, some chips get a compare-and-swap loop for a float addition.
    return fmt::format(
        "[[clang::atomic(ignore_denormal_mode)]] {{ {}__hip_atomic_{}(p, v0, __ATOMIC_RELAXED, {}); }}",
        form.returns ? "return " : "", kNames.at(static_cast<size_t>(form.kind)), scope);
  }

  std::string fence(ir::MemoryOrder order, ir::Space space) override {
    const bool acquires = order == ir::MemoryOrder::Acquire;
    return fmt::format("__builtin_amdgcn_fence(__ATOMIC_{}, \"{}\")",
                       order == ir::MemoryOrder::Sequential ? "SEQ_CST" : (acquires ? "ACQUIRE" : "RELEASE"),
                       space == ir::Space::Shared ? "workgroup" : "agent");
  }

  // A wave runs in step, so a mask only says whose votes count.
  std::string warp_operation(ir::WarpOperationKind kind, const std::string& value, const std::string& lane,
                             const std::string& mask) override {
    if (kind == ir::WarpOperationKind::Ballot) {
      const std::string votes = fmt::format("__builtin_amdgcn_ballot_w{}({})", target_.lanes, value);
      return mask.empty() ? votes : fmt::format("{} & u64({}) * 0x100000001", votes, mask);
    }
    const std::string helper = prelude_.function(
        "u32", "tw_shuffle", "u32 value, u32 lane",
        fmt::format("return __builtin_amdgcn_ds_bpermute(lane % {} * 4, value);", target_.lanes));
    const bool flips = kind == ir::WarpOperationKind::ShuffleXor;
    return fmt::format("{}({}, {}({}))", helper, value, flips ? "__builtin_amdgcn_workitem_id_x() ^ " : "",
                       lane);
  }

  /// printf needs ROCm's device library.
  std::string print_function() override { return ""; }

  std::string failure(const std::string& /*message*/, const std::string& /*file*/, int /*line*/) override {
    return "__builtin_trap()";
  }

  std::string import_preamble() override {
    return std::string(kIntegerNames) +
           "\n#define __device__ __attribute__((device))\n"
           "#define __host__ __attribute__((host))\n"
           "#define __forceinline__ inline __attribute__((always_inline))";
  }

  std::string half_type(DType type) override {
    return type == DType::Float16
               ? prelude_.define("half_t", "using half = _Float16;\nusing half_t = _Float16;")
               : prelude_.define("bfloat16_t", "using bfloat16_t = __bf16;");
  }

 private:
  const arch::Target& target_;
  Prelude& prelude_;
};

}  // namespace

std::unique_ptr<ThreadDialect> make_hip_threads(const arch::Target& target, Prelude& prelude) {
  return std::make_unique<HipThreads>(target, prelude);
}

}  // namespace tilewright::emit
