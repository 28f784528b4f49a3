#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// SYCL code through Intel's compiler. Each function throws ToolchainError if it is missing, with the command
// that installs it, or fails, with its words. A source may include emit::sycl_header.
namespace tilewright::toolchain {

struct IcpxInfo {
  std::string path;
  /// The first line of `icpx --version`.
  std::string version;
};

/// TILEWRIGHT_ICPX, else icpx on PATH, else where the documented command or oneAPI's installer puts it.
const IcpxInfo& icpx_info();

/// What `sycl-ls`, beside icpx, lists. Throws ToolchainError if there is no device.
std::vector<std::string> sycl_devices();

enum class SyclOutput { Library, Program };

/// Everything besides the source, the header and icpx itself that decides the code.
std::vector<std::string> sycl_options(SyclOutput output);

/// A shared library or a program for this host, with its device code inside as SPIR-V.
std::vector<std::uint8_t> compile_sycl(std::string_view source, SyclOutput output);

/// The device code, as LLVM's assembly.
std::string sycl_assembly(std::string_view source);

}  // namespace tilewright::toolchain
