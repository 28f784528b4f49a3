#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "ops/matmul_program.h"
#include "ops/packing/tiling.h"
#include "tilewright/language.h"

// What the products on packed operands are built from.
namespace tilewright::packing {

/// A parameter that is read through its packed layout. That is the inverse of the layout that a gemm gives a
/// fragment, so the compiler finds each lane's slots side by side, and moves them 16 bytes at a time.
class PackedTensor {
 public:
  /// It is declared as [batch, down, lines, width], where a tile is one or more lines.
  PackedTensor(const Plan& plan, Role role, const Expr& batch, const Expr& down, const Expr& across,
               int64_t width = 0)
      : tiling_(&tiling_of(plan, role)),
        width_(width != 0 ? width : tiling_->elements()),
        buffer_(lang::tensor(std::string(name_of(role)), {batch, down, across * lines_per_tile(), width_},
                             plan.dtype(role))) {}

  const Tiling& tiling() const { return *tiling_; }
  const lang::Buffer& buffer() const { return buffer_; }
  const Expr& batch() const { return buffer_.shape()[0]; }
  int64_t lines_per_tile() const { return tiling_->elements() / width_; }

  /// The line, and the place in it, of element (`row`, `column`) of tile `across`.
  std::array<Expr, 2> place(const Expr& across, const Expr& row, const Expr& column) const {
    const Expr offset = tiling_->layout.position_of(std::vector{row, column}).offset;
    return {across * lines_per_tile() + offset / width_, offset % width_};
  }

  lang::Reference at(const Expr& batch, const Expr& down, const Expr& across, const Expr& row,
                     const Expr& column) const {
    const auto [line, offset] = place(across, row, column);
    return buffer_.at({batch, down, line, offset});
  }

 private:
  const Tiling* tiling_;
  int64_t width_;
  lang::Buffer buffer_;
};

/// A fragment that sums products whose right factors are [N, K].
class Sum {
 public:
  Sum(const Plan& plan, const ops::MatmulProblem& problem, const std::vector<Expr>& shape)
      : problem_(problem),
        total_(lang::alloc_fragment("sum", shape, plan.dtype(Role::Acc))),
        part_(problem.promote ? lang::alloc_fragment("part", shape, total_.dtype()) : total_) {
    lang::clear(total_);
  }

  void add(const lang::Reference& left, const lang::Reference& right, lang::GemmOptions options) const {
    options.transpose_b = true;
    options.clear_accum = problem_.promote;
    options.exact = problem_.exact;
    lang::gemm(left, right, part_, options);
    if (problem_.promote)
      lang::parallel(total_.shape(), [&](const Expr& i, const Expr& j) { total_(i, j) += part_(i, j); });
  }

  /// `place` gives where each element goes.
  void store(const std::function<lang::Reference(const Expr&, const Expr&)>& place) const {
    lang::parallel(total_.shape(), [&](const Expr& i, const Expr& j) {
      place(i, j) = problem_.accumulate ? place(i, j) + total_(i, j) : Expr(total_(i, j));
    });
  }

 private:
  ops::MatmulProblem problem_;
  lang::Buffer total_;
  lang::Buffer part_;
};

/// The plan's instruction, or none where that would drop digits and the gemm must run as FMAs.
inline std::string instruction_for(const Plan& plan, const ops::MatmulProblem& problem) {
  return problem.exact && plan.state().instruction->a_type == DType::TFloat32 ? "" : plan.instruction();
}

}  // namespace tilewright::packing
