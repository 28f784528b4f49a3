#include <array>

#include "emit/thread_dialect.h"
#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

using ir::AtomicKind;

std::string_view scope_of(ir::Space space) {
  return space == ir::Space::Shared ? "sycl::memory_scope::work_group" : "sycl::memory_scope::device";
}

class SyclThreads final : public ThreadDialect {
 public:
  explicit SyclThreads(Prelude& prelude) : prelude_(prelude) {}

  std::string atomic(const AtomicForm& form) override {
    constexpr std::array kNames{"fetch_add", "fetch_max", "fetch_min", "fetch_and",
                                "fetch_or",  "fetch_xor", "exchange"};
    const std::string type = prelude_.type(form.type);
    // SYCL has no atomic_ref of a narrow type.
    const bool is_narrow = bytes_of(form.type) < 4;
    const std::string element = is_narrow
                                    ? fmt::format("*(volatile {}*)p", type)
                                    : fmt::format("sycl::atomic_ref<{}, sycl::memory_order::relaxed, {}>(*p)",
                                                  type, scope_of(form.space));
    if (form.kind == AtomicKind::Load) return fmt::format("return {};", element);
    if (form.kind == AtomicKind::Store) return fmt::format("{} = v0;", element);
    if (form.count > 1 || is_narrow || form.type == DType::TFloat32 ||
        (is_float(form.type) && form.kind != AtomicKind::Add))
      return "";
    if (form.kind == AtomicKind::CompareSwap)
      return fmt::format("{}.compare_exchange_strong(expected, v0);\nreturn expected;", element);
    return fmt::format("{}{}.{}(v0);", form.returns ? "return " : "", element,
                       kNames.at(static_cast<size_t>(form.kind)));
  }

  std::string fence(ir::MemoryOrder order, ir::Space space) override {
    const bool acquires = order == ir::MemoryOrder::Acquire;
    return fmt::format("sycl::atomic_fence(sycl::memory_order::{}, {})",
                       order == ir::MemoryOrder::Sequential ? "seq_cst" : (acquires ? "acquire" : "release"),
                       scope_of(space));
  }

  // Intel's sub-groups run in step, so a mask only says whose votes count.
  std::string warp_operation(ir::WarpOperationKind kind, const std::string& value, const std::string& lane,
                             const std::string& mask) override {
    if (kind == ir::WarpOperationKind::Ballot) {
      const std::string helper =
          prelude_.function("u32", "tw_ballot", "bool vote",
                            "u32 votes;\nsycl::ext::oneapi::group_ballot(tw_item().get_sub_group(), "
                            "vote).extract_bits(votes);\nreturn votes;");
      return fmt::format("{}({}){}", helper, value, mask.empty() ? "" : fmt::format(" & ({})", mask));
    }
    return fmt::format("tilewright::ptx::shuffle<u32>({}, {}({}))", value,
                       kind == ir::WarpOperationKind::ShuffleXor ? "tilewright::ptx::lane() ^ " : "", lane);
  }

  std::string print_function() override { return "sycl::ext::oneapi::experimental::printf"; }

  std::string failure(const std::string& message, const std::string& file, int line) override {
    return fmt::format("__assert_fail({}, {}, {}, __func__)", message, file, line);
  }

  std::string import_preamble() override {
    return "#define __device__\n#define __host__\n#define __forceinline__ inline "
           "__attribute__((always_inline))\n"
           "using uint = unsigned;";
  }

 private:
  Prelude& prelude_;
};

}  // namespace

std::unique_ptr<ThreadDialect> make_sycl_threads(const arch::Target& /*target*/, Prelude& prelude) {
  return std::make_unique<SyclThreads>(prelude);
}

}  // namespace tilewright::emit
