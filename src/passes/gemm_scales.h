#pragma once

#include "ir/stmt.h"

namespace tilewright::passes {

/// The scales of one operand of a gemm, if it has any.
class GemmScales {
 public:
  /// `k` is the gemm's whole depth.
  GemmScales(ir::Region scales, int64_t k) : scales_(std::move(scales)), k_(k) {}

  /// `value`, which is at `outer` along M or N and `depth` along K, times its scale.
  Expr applied(const Expr& value, const Expr& outer, const Expr& depth) const;

  /// Multiplies a whole fragment, which holds the part of the operand from `start` along K.
  ir::Parallel applied_to(const ir::Buffer& fragment, bool k_innermost, const Expr& start) const;

  /// Fills a fragment [outer, blocks] with the scale of each `block` elements from `start` along K.
  ir::Parallel loaded_into(const ir::Buffer& fragment, int block, const Expr& start) const;

 private:
  Expr at(const Expr& outer, const Expr& depth) const;

  ir::Region scales_;
  int64_t k_;
};

}  // namespace tilewright::passes
