#include "emit/thread_dialect.h"
#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

class SyclThreads final : public ThreadDialect {
 public:
  std::string atomic(const AtomicForm& /*form*/) override { refuse("atomics"); }
  std::string fence(ir::MemoryOrder /*order*/, ir::Space /*space*/) override { refuse("atomics"); }
  std::string warp_operation(ir::WarpOperationKind /*kind*/, const std::string& /*value*/,
                             const std::string& /*lane*/, const std::string& /*mask*/) override {
    refuse("warp operations");
  }
  std::string print_function() override { return ""; }
  std::string failure(const std::string& /*message*/, const std::string& /*file*/, int /*line*/) override {
    refuse("assertions");
  }
  std::string import_preamble() override { refuse("imports"); }

 private:
  [[noreturn]] static void refuse(std::string_view what) {
    fail<CompileError>("{} are unsupported in SYCL code; use another target", what);
  }
};

}  // namespace

std::unique_ptr<ThreadDialect> make_sycl_threads(const arch::Target& /*target*/, Prelude& /*prelude*/) {
  return std::make_unique<SyclThreads>();
}

}  // namespace tilewright::emit
