#include "tuning/field.h"

#include <algorithm>

#include "compiler/options.h"
#include "ir/archive.h"
#include "runtime/plan.h"
#include "support/archive.h"
#include "support/limit.h"
#include "support/sha256.h"

namespace tilewright::tuning {
namespace {

std::string signature_of(const Candidate& candidate) {
  const ir::Function& function = candidate.program.function();
  const runtime::Signature signature =
      runtime::make_signature(function, compiler::resolve_outputs(function, candidate.options.outputs));
  std::string text;
  for (const runtime::Slot& slot : signature.parameters()) {
    text += fmt::format(";{} {}", slot.output, name_of(slot.dtype));
    for (const runtime::Formula& extent : slot.shape) text += " [" + extent.text;
    for (const runtime::Formula& stride : slot.strides) text += " *" + stride.text;
  }
  return text;
}

void check_lowers(Candidate candidate) {
  candidate.options.executor = "sim";
  compile(candidate.program, candidate.options);
}

}  // namespace

Field build_field(const Sweep& sweep) {
  const int count = static_cast<int>(sweep.labels.size());
  const int limit = limit_from_environment("TILEWRIGHT_TUNE_LIMIT");
  Field field{.name = sweep.name, .signatures = std::vector<std::string>(count)};
  for (int index = 0; index < count && std::ssize(field.entries) < limit; ++index) {
    try {
      const Candidate candidate = sweep.make(index);
      const ir::Function& function = candidate.program.function();
      if (field.name.empty()) field.name = function.name;
      if (limit < count) check_lowers(candidate);
      field.signatures[index] = signature_of(candidate);
      field.entries.push_back({index, ir::archive(function), candidate.options});
      field.digests += sha256(ir::archive(function, ir::Locations::Drop));
    } catch (const Error& error) {
      field.refused.push_back({.index = index, .problem = error.what()});
    }
  }
  return field;
}

void direct(Field& field, bool on_gpu, const std::string& target) {
  for (Entry& entry : field.entries) {
    CompileOptions& options = entry.options;
    const compiler::Executor executor = compiler::parse_executor(options.executor);
    const arch::Target* named = compiler::parse_target(options.target);
    const arch::Target& chosen =
        named == nullptr && on_gpu ? arch::find_target(target) : compiler::guess_target(named, executor);
    options.target = chosen.offload_arch.empty() ? chosen.name : chosen.offload_arch;
    options.executor = on_gpu ? "gpu" : executor == compiler::Executor::Isa ? "isa" : "sim";
  }
}

std::string key_of(const Field& field, const Sweep& sweep, const std::vector<Argument>& arguments) {
  std::vector<std::string> facts = {
      version(), field.digests, describe(arguments), sweep.options.tag,
      fmt::format("{} {}", sweep.options.timeout_seconds, !!sweep.options.check)};
  for (const Entry& entry : field.entries) facts.push_back(to_bytes(std::pair(entry.index, entry.options)));
  return sha256(to_bytes(facts));
}

}  // namespace tilewright::tuning
