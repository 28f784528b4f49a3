#pragma once

#include <memory>
#include <vector>

#include "ir/function.h"
#include "tilewright/kernel.h"

namespace tilewright {

namespace compiler {

enum class Executor { Auto, Gpu, Sim };

class Variants;

}  // namespace compiler

/// What a Kernel holds. The language bindings read it; users cannot.
class Kernel::State {
 public:
  State(const Program& program, const CompileOptions& options);
  ~State();

  /// The tile program, before lowering.
  const ir::Function& function() const { return program_.function(); }
  /// The parameters that a call allocates, in the order of allocation and of return: those named by
  /// CompileOptions::outputs, then those that the program itself declares.
  const std::vector<int>& outputs() const { return outputs_; }
  /// The option, or else TILEWRIGHT_EXECUTOR as it was at compile time.
  compiler::Executor executor() const { return executor_; }

  compiler::Variants& variants() { return *variants_; }

 private:
  Program program_;
  std::vector<int> outputs_;
  compiler::Executor executor_;
  std::unique_ptr<compiler::Variants> variants_;
};

}  // namespace tilewright
