#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arch/target.h"
#include "ir/function.h"
#include "tilewright/tensor.h"

// What the strings and indices of CompileOptions mean. Each function throws ArgumentError for a bad one.
namespace tilewright::compiler {

enum class Executor { Auto, Gpu, Sim, Isa, Sycl };

const char* name_of(Executor executor);
/// Whether it takes its tensors in host memory.
bool runs_on_cpu(Executor executor);

/// An empty name means TILEWRIGHT_EXECUTOR, else "auto".
Executor parse_executor(const std::string& name);

/// Null for "auto". An empty name means TILEWRIGHT_TARGET, else "auto".
const arch::Target* parse_target(const std::string& name);

/// Where the code runs, given where the tensors are. `named` is parse_target's result.
Device execution_device(const arch::Target* named, Executor executor, Device tensors);

/// The target of a call: `named`, else that of the GPU that runs it or holds its tensors, else the default.
const arch::Target& choose_target(const arch::Target* named, Executor executor, Device tensors);

/// The likeliest target of a call yet to come. It starts no driver, except HIP for the executor "gpu".
const arch::Target& guess_target(const arch::Target* named, Executor executor);

/// The parameters that `indices` name, then the other outputs that the program declares.
std::vector<int> resolve_outputs(const ir::Function& function, const std::vector<int>& indices);

}  // namespace tilewright::compiler
