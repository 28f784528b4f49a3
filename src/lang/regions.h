#pragma once

#include "lang/builder.h"

// Turns what a program writes between brackets into IR. Errors name `where`.
namespace tilewright::lang {

/// One element's indices, as int32 or int64, with negative constants wrapped and tile indices Checked.
std::vector<Expr> resolve_indices(const ir::Buffer& buffer, std::vector<Expr> indices, SourceLocation where);

/// A region whose extents may be known only at run time.
struct Box {
  ir::Buffer buffer;
  std::vector<Expr> origin;
  std::vector<Expr> extents;

  bool is_static() const;
  /// The extents other than 1.
  std::vector<Expr> squeezed() const;
  /// The element at `offsets` from the origin, one for each of `squeezed()`.
  std::vector<Expr> element(const std::vector<Expr>& offsets) const;
  /// Throws unless it is static and, for a tile, can lie inside it.
  ir::Region region(SourceLocation where) const;
};

/// An origin alone is one element.
Box resolve_box(const Operand& operand, SourceLocation where);

/// The source and the target of a copy. An origin borrows the other side's extents.
std::pair<Box, Box> resolve_copy(const Operand& source, const Operand& target, SourceLocation where);

/// Evaluates what the subscripts load once, before the operation can change it.
Operand with_bound_subscripts(Builder& builder, Operand operand);

}  // namespace tilewright::lang
