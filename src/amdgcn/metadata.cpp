#include "amdgcn/metadata.h"

#include <map>

#include "amdgcn/text.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

// LLVM prints one key to a line, so a key's column says what it belongs to.
constexpr size_t kKernelColumn = 4;
constexpr size_t kArgumentColumn = 8;

constexpr int kLargestFigure = 1 << 24;

std::string string_of(std::string_view value) {
  strip_prefix(value, "!str ");
  if (strip_prefix(value, "'")) strip_suffix(value, "'");
  return std::string(value);
}

int number_of(std::string_view key, std::string_view value) {
  const int64_t number = parse_integer(value).value_or(-1);
  if (number < 0 || number > kLargestFigure)
    fail<ArgumentError>("the code object's {} is {}, but must be from 0 to {}", key, value, kLargestFigure);
  return static_cast<int>(number);
}

void set(KernelInfo& kernel, std::string_view key, std::string_view value) {
  static const std::map<std::string_view, int KernelInfo::*> figures = {
      {".kernarg_segment_size", &KernelInfo::argument_bytes},
      {".wavefront_size", &KernelInfo::lanes},
      {".max_flat_workgroup_size", &KernelInfo::max_threads},
      {".vgpr_count", &KernelInfo::vgprs},
      {".agpr_count", &KernelInfo::agprs},
      {".sgpr_count", &KernelInfo::sgprs},
      {".vgpr_spill_count", &KernelInfo::vgpr_spills},
      {".sgpr_spill_count", &KernelInfo::sgpr_spills},
      {".group_segment_fixed_size", &KernelInfo::lds_bytes},
      {".private_segment_fixed_size", &KernelInfo::scratch_bytes},
  };
  if (key == ".name") kernel.name = string_of(value);
  if (key == ".symbol") kernel.symbol = string_of(value);
  if (const auto figure = figures.find(key); figure != figures.end())
    kernel.*figure->second = number_of(key, value);
}

void set(ArgumentInfo& argument, std::string_view key, std::string_view value) {
  if (key == ".offset") argument.offset = number_of(key, value);
  if (key == ".size") argument.size = number_of(key, value);
  if (key == ".value_kind") argument.kind = string_of(value);
}

}  // namespace

std::vector<KernelInfo> parse_metadata(std::string_view notes) {
  std::vector<KernelInfo> kernels;
  bool in_kernels = false;
  for (const std::string_view line : split(notes, '\n')) {
    const size_t column = line.find_first_not_of(" -");
    const size_t colon = line.find(':');
    if (column == 0) in_kernels = line.starts_with("amdhsa.kernels:");
    if (!in_kernels || colon == std::string_view::npos || column < kKernelColumn) continue;
    const std::string_view key = line.substr(column, colon - column);
    const std::string_view value = trim(line.substr(colon + 1));
    const bool starts_entry = line[column - 2] == '-';
    if (column == kKernelColumn && starts_entry) kernels.emplace_back();
    if (kernels.empty()) continue;
    std::vector<ArgumentInfo>& arguments = kernels.back().arguments;
    if (column == kKernelColumn) set(kernels.back(), key, value);
    if (column == kArgumentColumn && starts_entry) arguments.emplace_back();
    if (column == kArgumentColumn && !arguments.empty()) set(arguments.back(), key, value);
  }
  return kernels;
}

}  // namespace tilewright::amdgcn
