#pragma once

#include "lang/builder.h"
#include "tilewright/collectives.h"

// Operations that are made of the builder's own loops, so that no pass needs to know them.
namespace tilewright::lang {

/// The inclusive running Sum or Max of `source` along `axis`. The two may be one region.
void add_scan(Builder& builder, ir::Reduction kind, const Operand& source, const Operand& target, int axis,
              bool reverse);

/// Swaps the last two axes.
void add_transpose(Builder& builder, const Operand& source, const Operand& target);

void add_im2col(Builder& builder, const ir::Buffer& image, const Operand& tile, const Expr& row_step,
                const Expr& column_step, const Window& window);

/// Opens a loop over every `workers`-th point of `domain` from number `worker`, and returns the point.
/// The points are numbered in bands that are `band` wide along the last axis.
std::vector<Expr> begin_persistent(Builder& builder, const std::vector<Expr>& domain, const Expr& workers,
                                   const Expr& worker, int band);

}  // namespace tilewright::lang
