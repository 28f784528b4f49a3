#include "lang/operation_rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/printer.h"
#include "ir/reductions.h"
#include "ir/visit.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

using ir::Space;

std::string text_of(const std::vector<int64_t>& extents) {
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

/// Rows and columns, after `transposed`.
std::pair<int64_t, int64_t> matrix_shape(const ir::Region& region, bool transposed, SourceLocation where) {
  const auto& extents = region.extents;
  const size_t rank = extents.size();
  if (rank < 2 || product(extents) != extents[rank - 2] * extents[rank - 1]) {
    fail_at<CompileError>(where,
                          "gemm takes matrices, but '{}' gives {}; only its last two axes may be above 1",
                          region.buffer->name, text_of(extents));
  }
  return {extents[rank - (transposed ? 1 : 2)], extents[rank - (transposed ? 2 : 1)]};
}

bool is_tile(const ir::Region& region) {
  return region.buffer->space == Space::Shared || region.buffer->space == Space::Fragment;
}

/// Follows one Parallel variable through the Lets of the loop's body.
class Dependents {
 public:
  explicit Dependents(const Expr& variable) : variables_{variable} {}

  void note(const ir::Let& let) {
    if (reach(let.value)) variables_.push_back(let.variable);
    if (is_unknown(let.value)) unknown_.push_back(let.variable);
  }
  /// Whether `e` comes from a thread's own array, which the variable may have reached.
  bool is_unknown(const Expr& e) const {
    return std::ranges::any_of(ir::uses_in(e),
                               [](const ir::Use& use) { return use.buffer->space == Space::Local; }) ||
           std::ranges::any_of(unknown_, [&](const Expr& variable) { return ir::uses(e, variable); });
  }
  bool reach(const Expr& e) const {
    return std::ranges::any_of(variables_, [&](const Expr& variable) { return ir::uses(e, variable); });
  }
  bool reach(const std::vector<Expr>& list) const {
    return std::ranges::any_of(list, [&](const Expr& e) { return reach(e); });
  }

 private:
  std::vector<Expr> variables_;
  std::vector<Expr> unknown_;
};

// A store under `if` may be meant for one iteration, and an index held in a mutable scalar may be anything.
void check_stores(const ir::Block& body, const Expr& variable, Dependents dependents,
                  bool vectorized = false) {
  for (const ir::Stmt& stmt : body) {
    if (const auto* let = stmt.as<ir::Let>()) dependents.note(*let);
    if (const auto* loop = stmt.as<ir::For>(); loop != nullptr && !dependents.reach(loop->extent)) {
      check_stores(loop->body, variable, dependents, loop->vectorized);
    }
    const auto* store = stmt.as<ir::Store>();
    if (store == nullptr || store->target.buffer->space == Space::Local) continue;
    const auto is_computed = [&](const Expr& index) {
      return !ir::uses_in(index).empty() || dependents.is_unknown(index);
    };
    if (dependents.reach(store->target.indices) || std::ranges::any_of(store->target.indices, is_computed))
      continue;
    // A vector is stored from a thread's own array, which hides what its lanes depend on.
    const bool is_vector = vectorized && dependents.is_unknown(store->value);
    if (is_vector || dependents.reach(store->value) ||
        ir::reads(ir::uses_in(store->value), store->target.buffer)) {
      fail_at<CompileError>(
          stmt.where,
          "iterations of a Parallel loop must be independent, but every value of '{}' writes "
          "{}{}; use a reduction such as reduce_sum, or make '{}' a serial loop",
          variable->name, store->target.buffer->name, ir::to_text(store->target.indices), variable->name);
    }
  }
}

}  // namespace

void check_gemm(const ir::Gemm& gemm, SourceLocation where) {
  for (const ir::Region* operand : {&gemm.a, &gemm.b}) {
    if (is_tile(*operand)) continue;
    fail_at<CompileError>(where,
                          "gemm reads shared tiles or fragments, and '{}' is neither; copy it into one first",
                          operand->buffer->name);
  }
  if (gemm.c.buffer->space != Space::Fragment) {
    fail_at<CompileError>(where, "gemm accumulates into a fragment, and '{}' is not one; use alloc_fragment",
                          gemm.c.buffer->name);
  }
  if (gemm.k_pack < 0 || (gemm.k_pack != 0 && !is_power_of_two(gemm.k_pack))) {
    fail_at<CompileError>(where, "k_pack must be a power of two, such as 1 or 2, not {}", gemm.k_pack);
  }
  const auto [m, k] = matrix_shape(gemm.a, gemm.transpose_a, where);
  const auto [b_k, n] = matrix_shape(gemm.b, gemm.transpose_b, where);
  const auto [c_m, c_n] = matrix_shape(gemm.c, false, where);
  if (k != b_k || m != c_m || n != c_n) {
    fail_at<CompileError>(
        where,
        "gemm needs [M, K] @ [K, N] into [M, N], but after transposes '{}' is [{}, {}], '{}' is "
        "[{}, {}] and '{}' is [{}, {}]; check the shapes, transpose_A and transpose_B",
        gemm.a.buffer->name, m, k, gemm.b.buffer->name, b_k, n, gemm.c.buffer->name, c_m, c_n);
  }
  const auto types = {gemm.a.buffer->dtype, gemm.b.buffer->dtype, gemm.c.buffer->dtype};
  if (!std::ranges::all_of(types, is_float) && !std::ranges::all_of(types, is_integer)) {
    fail_at<CompileError>(where,
                          "gemm takes all floats or all integers, but '{}' is {}, '{}' is {} and '{}' is {}",
                          gemm.a.buffer->name, name_of(gemm.a.buffer->dtype), gemm.b.buffer->name,
                          name_of(gemm.b.buffer->dtype), gemm.c.buffer->name, name_of(gemm.c.buffer->dtype));
  }
}

void check_reduce(const ir::Reduce& reduce, SourceLocation where) {
  for (const ir::Region* operand : {&reduce.source, &reduce.target}) {
    if (is_tile(*operand)) continue;
    fail_at<CompileError>(
        where, "a reduction takes shared tiles or fragments, and '{}' is neither; copy through one",
        operand->buffer->name);
  }
  if (ir::is_bitwise(reduce.kind) &&
      (is_float(reduce.source.buffer->dtype) || is_float(reduce.target.buffer->dtype))) {
    fail_at<CompileError>(where, "a bitwise reduction takes integers, but '{}' is {} and '{}' is {}",
                          reduce.source.buffer->name, name_of(reduce.source.buffer->dtype),
                          reduce.target.buffer->name, name_of(reduce.target.buffer->dtype));
  }
  std::vector<int64_t> expected = reduce.source.extents;
  expected.erase(expected.begin() + reduce.axis);
  const auto squeezed = [](std::vector<int64_t> extents) {
    std::erase(extents, 1);
    return extents;
  };
  if (squeezed(expected) != squeezed(reduce.target.extents)) {
    fail_at<CompileError>(where, "reducing axis {} of '{}' {} gives {}, but '{}' is {}", reduce.axis,
                          reduce.source.buffer->name, text_of(reduce.source.extents), text_of(expected),
                          reduce.target.buffer->name, text_of(reduce.target.extents));
  }
}

void check_parallel(const ir::Parallel& loop, SourceLocation where) {
  const std::vector<ir::Use> uses = ir::uses_in(loop.body);
  for (const Expr& variable : loop.variables) {
    if (variable->bounds.max == 0) continue;
    for (const ir::Use& use : uses) {
      // An emitter's array holds the slots of the fragment whose layout it states.
      if (use.buffer->space != Space::Local || use.buffer->stated || !Dependents(variable).reach(use.indices))
        continue;
      fail_at<CompileError>(
          where,
          "'{}' is private to each thread, so the Parallel variable '{}' cannot index it; make it "
          "a fragment",
          use.buffer->name, variable->name);
    }
    check_stores(loop.body, variable, Dependents(variable));
  }
}

}  // namespace tilewright::lang
