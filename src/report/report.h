#pragma once

#include <string>
#include <vector>

#include "arch/target.h"
#include "ir/function.h"
#include "toolchain/device_code.h"

// Describes a compiled kernel in HTML.
namespace tilewright::report {

struct Subject {
  /// Before and after lowering.
  const ir::Function& program;
  const ir::Function& lowered;
  const arch::Target& target;
  std::string source;
  std::vector<std::string> remarks;
  /// Null if the vendor's compiler did not run, and then `why_no_code` says why.
  const toolchain::DeviceCode* code = nullptr;
  std::string why_no_code;
};

/// One element, whose styles reach nothing outside it and follow the colours of the page that holds it.
std::string to_element(const Subject& subject);

/// A whole page, with no scripts and no links to other files.
std::string to_page(const Subject& subject);

}  // namespace tilewright::report
