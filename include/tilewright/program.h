#pragma once

#include <memory>
#include <string>

namespace tilewright {

namespace ir {
struct Function;
}

/// A finished tile program, ready to compile.
class Program {
 public:
  explicit Program(std::shared_ptr<const ir::Function> function) : function_(std::move(function)) {}

  /// The program as readable text.
  std::string text() const;
  const ir::Function& function() const { return *function_; }

 private:
  std::shared_ptr<const ir::Function> function_;
};

/// How the block's warps split the accumulator of a gemm.
enum class GemmWarpPolicy { Square, FullRow, FullCol };

/// The axis that `use_swizzle` cuts into panels.
enum class PanelOrder { Row, Column };

}  // namespace tilewright
