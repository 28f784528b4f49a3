#include "compiler/kernel_report.h"

#include "compiler/kernel_state.h"
#include "report/report.h"
#include "support/diagnostics.h"
#include "support/write_whole.h"

namespace tilewright {
namespace {

report::Subject subject_of(Kernel::State& state) {
  compiler::Variant& variant = state.latest();
  report::Subject subject{state.function(), variant.lowered(), variant.target(), variant.source()};
  subject.why_no_code = "the device's driver allocates them when it loads the kernel";
  try {
    if (variant.target().vendor != arch::Vendor::Sycl) subject.code = &variant.code();
  } catch (const ToolchainError& error) {
    subject.why_no_code = error.what();
  }
  subject.remarks = variant.remarks();
  return subject;
}

}  // namespace

std::string compiler::report_element(const Kernel& kernel) {
  return report::to_element(subject_of(kernel.state()));
}

void Kernel::report(const std::string& path) const {
  if (path.find('\0') != std::string::npos)
    fail<ArgumentError>("a report's path cannot hold a null character");
  write_whole(path, {report::to_page(subject_of(*state_))}, /*overwrite=*/true);
}

}  // namespace tilewright
