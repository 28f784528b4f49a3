#pragma once

#include <array>
#include <functional>

#include "lang/builder.h"
#include "tilewright/matrix_emitter.h"

namespace tilewright::lang {

/// What MatrixEmitter and Python's emitters do. The registers have the layouts that a gemm would give them.
class WarpProduct {
 public:
  enum class Matrix { A, B, C };
  /// A's, B's and C's.
  using Arrays = std::array<ir::Buffer, 3>;

  WarpProduct(const MatrixEmitterOptions& options, SourceLocation where);

  const arch::Instruction& instruction() const { return *plan_.instruction; }
  int threads() const { return options_.warps_m * options_.warps_n * instruction().lanes; }
  int step_k() const { return step_k_; }
  int slots(Matrix matrix) const;
  /// The thread and the slot that hold an element of the block's result.
  std::vector<Expr> holder(const std::vector<Expr>& element) const;

  void load(Builder& builder, Matrix matrix, const ir::Buffer& registers, const Operand& source,
            const Expr& k, const Expr& outer) const;
  void multiply(Builder& builder, const Arrays& arrays) const;
  /// Only the tile (i, j) of each warp's result.
  void multiply_tile(Builder& builder, const Arrays& arrays, const Expr& i, const Expr& j) const;
  void store(Builder& builder, const ir::Buffer& registers, const Operand& target, const Expr& row,
             const Expr& column) const;

 private:
  const layout::Layout& layout_of(Matrix matrix) const { return layouts_.at(static_cast<size_t>(matrix)); }
  void check_use(Builder& builder, Matrix matrix, const ir::Buffer& registers) const;
  /// Runs `work` on an array that stands in for the fragment `result`.
  void with_array(Builder& builder, const ir::Buffer& result, bool written,
                  const std::function<void(const ir::Buffer&)>& work) const;
  /// Instruction `depth` of the step, for the tile (i, j).
  void issue(Builder& builder, const Arrays& arrays, const Expr& i, const Expr& j, const Expr& depth) const;

  MatrixEmitterOptions options_;
  ir::GemmPlan plan_;
  int step_k_ = 0;
  /// Of the matrices as they are stored, for one step.
  std::array<layout::Layout, 3> layouts_;
};

}  // namespace tilewright::lang
