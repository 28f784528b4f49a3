// A reducer is a fragment that many iterations of a Parallel loop may update. Each such loop gets a larger
// fragment of terms, in which no two iterations meet, and an ordinary reduction folds that in afterwards.
#include <algorithm>

#include "ir/printer.h"
#include "ir/reductions.h"
#include "lang/builder_state.h"
#include "lang/operation_rules.h"

namespace tilewright::lang {
namespace {

struct Terms {
  ir::Buffer reducer;
  /// Of the element that the loop updates.
  std::vector<Expr> indices;
  SourceLocation where;
  /// The places of the loop's variables that the reducer's indices do not tell apart.
  std::vector<size_t> merged;
  /// An axis for each of those, and then the reducer's.
  ir::Buffer fragment;
};

std::vector<size_t> merged_variables(const std::vector<Expr>& indices, const ir::Parallel& loop) {
  // Variables are numbered as they are made, so the lower ones come from outside the loop.
  const auto is_plain = [&](const Expr& part) {
    const auto is_later = [&](const Expr& variable) { return part->bits >= variable->bits; };
    return part->op != ir::Op::Load &&
           (part->op != ir::Op::Variable || std::ranges::none_of(loop.variables, is_later));
  };
  std::vector<size_t> merged;
  for (size_t place = 0; place < loop.variables.size(); ++place) {
    const bool told_apart = std::ranges::any_of(indices, [&](const Expr& index) {
      return !ir::contains(index - loop.variables[place], std::not_fn(is_plain));
    });
    if (!told_apart && loop.variables[place]->bounds.max > 0) merged.push_back(place);
  }
  return merged;
}

/// Unlike ir::same, this takes two loads of one element for the same.
bool spelled_alike(const Expr& a, const Expr& b) {
  return a->op == b->op && a->type == b->type && a->bits == b->bits && a->buffer == b->buffer &&
         std::ranges::equal(a->args, b->args, spelled_alike);
}

bool stands_for(const Terms& terms, const ir::Buffer& buffer, const std::vector<Expr>& indices) {
  return buffer == terms.reducer && std::ranges::equal(indices, terms.indices, spelled_alike);
}

/// The elements that several iterations may update. A loop that never reads a reducer only assigns to it.
std::vector<Terms> shared_elements(const ir::Parallel& loop,
                                   const std::function<bool(const ir::Buffer&)>& is_reducer) {
  const std::vector<ir::Use> uses = ir::uses_in(loop.body);
  std::vector<Terms> found;
  ir::walk(loop.body, [&](const ir::Stmt& inner) {
    const auto* store = inner.as<ir::Store>();
    if (store == nullptr || !is_reducer(store->target.buffer)) return;
    const ir::Access& element = store->target;
    Terms terms{element.buffer, element.indices, inner.where, merged_variables(element.indices, loop)};
    const auto is_it = [&](const Terms& other) { return stands_for(other, element.buffer, element.indices); };
    if (!terms.merged.empty() && ir::reads(uses, element.buffer) && std::ranges::none_of(found, is_it))
      found.push_back(std::move(terms));
  });
  return found;
}

std::vector<Expr> shape_of(const Terms& terms, const ir::Parallel& loop) {
  std::vector<Expr> shape;
  for (const size_t place : terms.merged) {
    const Expr& extent = loop.extents[place];
    if (extent->bounds.max >= INT32_MAX) {
      fail_at<CompileError>(terms.where,
                            "a loop that updates the reducer '{}' needs constant extents, not {}; loop over "
                            "the most that it can be, with an `if`",
                            terms.reducer->name, ir::to_text(extent));
    }
    shape.push_back(ir::constant(extent->bounds.max));
  }
  shape.insert(shape.end(), terms.reducer->shape.begin(), terms.reducer->shape.end());
  return shape;
}

/// Every access moves, since an update may read the element in one statement and store it in another.
void redirect_updates(ir::Parallel& loop, const Terms& terms) {
  ir::redirect(loop.body, [&](ir::Buffer& buffer, std::vector<Expr>& indices) {
    if (!stands_for(terms, buffer, indices)) return;
    buffer = terms.fragment;
    for (size_t axis = 0; axis < terms.merged.size(); ++axis)
      indices.insert(indices.begin() + static_cast<ptrdiff_t>(axis), loop.variables[terms.merged[axis]]);
  });
}

void check_reads(const ir::Parallel& loop, const Terms& terms) {
  for (const ir::Use& use : ir::uses_in(loop.body)) {
    if (!use.reads || !ir::same_memory(use.buffer, terms.reducer)) continue;
    fail_at<CompileError>(terms.where,
                          "this loop updates {0}{1} and also reads {0}{2}, which is complete only after it; "
                          "read that in a loop of its own",
                          terms.reducer->name, ir::to_text(terms.indices), ir::to_text(use.indices));
  }
}

}  // namespace

ir::Buffer Builder::allocate_reducer(std::string name, const std::vector<Expr>& shape, DType dtype,
                                     ir::Reduction kind) {
  if (ir::is_bitwise(kind) && is_float(dtype))
    state_->refuse("a bitwise reducer holds integers, not {}", name_of(dtype));
  ir::Buffer reducer = allocate(std::move(name), ir::Space::Fragment, shape, dtype);
  state_->reducers.emplace(reducer, kind);
  return reducer;
}

ir::Reduction Builder::reducer_kind(const ir::Buffer& reducer) const {
  const auto found = state_->reducers.find(reducer);
  if (found == state_->reducers.end())
    state_->refuse("'{}' is not a reducer; make it with alloc_reducer", reducer->name);
  return found->second;
}

void Builder::init_reducer(const ir::Buffer& reducer, const Expr& initial) {
  const Expr identity = ir::identity_of(reducer_kind(reducer), reducer->dtype, /*propagate_nan=*/true);
  fill({reducer}, initial.defined() ? initial : identity);
}

void Builder::update_reducer(const ir::Buffer& reducer, const std::vector<Expr>& indices, const Expr& value) {
  store(reducer, indices,
        ir::combine(reducer_kind(reducer), load(reducer, indices), cast(value, reducer->dtype)));
}

void Builder::add_parallel(ir::Stmt stmt) {
  State& s = *state_;
  ir::Parallel& loop = *stmt.as<ir::Parallel>();
  const SourceLocation where = std::exchange(s.where, stmt.where);
  const auto is_reducer = [&](const ir::Buffer& buffer) { return s.reducers.contains(buffer); };
  const bool awaits_outer_loop =
      s.is_inside<ir::Parallel>() && std::ranges::any_of(ir::uses_in(loop.body), [&](const ir::Use& use) {
        return use.writes && is_reducer(use.buffer);
      });
  std::vector<Terms> all_terms = awaits_outer_loop ? std::vector<Terms>{} : shared_elements(loop, is_reducer);
  for (Terms& terms : all_terms) {
    const ir::Buffer& reducer = terms.reducer;
    terms.fragment =
        allocate(reducer->name + "_terms", ir::Space::Fragment, shape_of(terms, loop), reducer->dtype);
    fill({terms.fragment}, ir::identity_of(reducer_kind(reducer), reducer->dtype, /*propagate_nan=*/true));
    redirect_updates(loop, terms);
  }
  for (const Terms& terms : all_terms) check_reads(loop, terms);
  if (!awaits_outer_loop) check_parallel(loop, stmt.where);
  s.frames.back().body.push_back(std::move(stmt));

  for (const Terms& terms : all_terms) {
    const ir::Buffer& reducer = terms.reducer;
    ir::Buffer rest = terms.fragment;
    for (size_t left = terms.merged.size(); left-- > 0;) {
      const ir::Buffer next = left == 0 ? reducer
                                        : allocate(rest->name, ir::Space::Fragment,
                                                   {rest->shape.begin() + 1, rest->shape.end()}, rest->dtype);
      reduce(reducer_kind(reducer), {rest}, {next}, 0, /*clear=*/left != 0);
      rest = next;
    }
  }
  s.where = where;
}

}  // namespace tilewright::lang
