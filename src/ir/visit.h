#pragma once

#include <functional>

#include "ir/stmt.h"

// Every traversal derives from one list of each statement's fields, in visit.cpp.
namespace tilewright::ir {

enum class Effect { Read, Write, ReadWrite };

/// What to do with a statement's own fields. Any member may be left empty.
struct FieldVisitor {
  /// Every defined expression that the statement evaluates, indices included.
  std::function<void(Expr&)> expr;
  /// Memory named by an Access or a Region, before its indices are visited. Loads are inside expressions.
  std::function<void(Buffer&, std::vector<Expr>& indices, Effect)> memory;
  std::function<void(Block&)> block;
};
void visit_fields(Stmt& stmt, const FieldVisitor& visitor);

/// Parents before children.
void walk(Block& block, const std::function<void(Stmt&)>& visit);
void walk(const Block& block, const std::function<void(const Stmt&)>& visit);
void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& visit);
void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& visit);

/// Children before parents, replaces each statement by what `rule` appends to its second argument.
void transform(Block& block, const std::function<void(Stmt&&, Block&)>& rule);

/// Applies `ir::rewrite` to every expression in the block.
void rewrite(Block& block, const std::function<Expr(const Expr&)>& rule);
void substitute(Block& block, const Substitution& values);

/// A load, or a statement's own access. For a Region the indices are its origin.
struct Use {
  Buffer buffer;
  std::vector<Expr> indices;
  bool reads = false;
  bool writes = false;
};
/// In program order, nested statements included.
std::vector<Use> uses_in(const Stmt& stmt);
std::vector<Use> uses_in(const Block& block);
std::vector<Use> uses_in(const Expr& e);
/// Only the statement's own fields.
std::vector<Use> direct_uses(const Stmt& stmt);

/// Views of one buffer are the same memory. A tensor at a run-time address may be any other.
bool same_memory(const Buffer& a, const Buffer& b);
bool reads(std::span<const Use> uses, const Buffer& buffer);
bool writes(std::span<const Use> uses, const Buffer& buffer);
bool touches(std::span<const Use> uses, const Buffer& buffer);

/// Lets `rule` change the buffer and indices of every load and access in the block.
void redirect(Block& block, const std::function<void(Buffer&, std::vector<Expr>&)>& rule);

}  // namespace tilewright::ir
