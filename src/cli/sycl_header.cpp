#include "emit/sycl_header.h"

#include <ostream>

#include "cli/command.h"

namespace tilewright::cli {

Command sycl_header_command() {
  const auto print = [](const Arguments& /*arguments*/, std::ostream& out) {
    out << emit::sycl_header();
    return 0;
  };
  return {"sycl-header",
          "Print tilewright_ptx.h, which gives SYCL code mma.sync and its relatives.",
          "",
          {},
          print};
}

}  // namespace tilewright::cli
