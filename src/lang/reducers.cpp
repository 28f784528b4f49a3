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

void redirect_update(ir::Stmt& update, const Terms& terms, const ir::Parallel& loop) {
  ir::Block alone{std::move(update)};
  ir::redirect(alone, [&](ir::Buffer& buffer, std::vector<Expr>& indices) {
    if (buffer != terms.reducer) return;
    buffer = terms.fragment;
    for (size_t axis = 0; axis < terms.merged.size(); ++axis)
      indices.insert(indices.begin() + static_cast<ptrdiff_t>(axis), loop.variables[terms.merged[axis]]);
  });
  update = std::move(alone.front());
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
  std::vector<Terms> all_terms;
  bool awaits_outer_loop = false;
  ir::walk(loop.body, [&](ir::Stmt& inner) {
    const auto* store = inner.as<ir::Store>();
    if (store == nullptr || !s.reducers.contains(store->target.buffer)) return;
    awaits_outer_loop = s.is_inside<ir::Parallel>();
    Terms terms{store->target.buffer, merged_variables(store->target.indices, loop)};
    if (awaits_outer_loop || terms.merged.empty()) return;
    std::vector<Expr> shape;
    for (const size_t place : terms.merged) shape.push_back(loop.extents[place]);
    shape.insert(shape.end(), terms.reducer->shape.begin(), terms.reducer->shape.end());
    terms.fragment =
        allocate(terms.reducer->name + "_terms", ir::Space::Fragment, shape, terms.reducer->dtype);
    fill({terms.fragment}, ir::identity_of(reducer_kind(terms.reducer), terms.reducer->dtype, false));
    redirect_update(inner, terms, loop);
    all_terms.push_back(std::move(terms));
  });
  if (!awaits_outer_loop) check_parallel(loop, stmt.where);
  s.frames.back().body.push_back(std::move(stmt));

  for (auto& [reducer, merged, rest] : all_terms) {
    for (size_t left = merged.size(); left-- > 0;) {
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
