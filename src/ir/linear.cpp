#include "ir/linear.h"

#include <algorithm>
#include <numeric>

#include "ir/facts.h"
#include "numeric/convert.h"

namespace tilewright::ir {
namespace {

/// The positive constant that `e` divides by or reduces by, if it is that operation; else 0.
int64_t divisor_of(const Expr& e, Op op) {
  return e->op == op ? std::max<int64_t>(as_integer(e->args[1]).value_or(0), 0) : 0;
}

Expr divided(Op op, const Expr& e, int64_t divisor) {
  return unsimplified(op, e->type, {e, ir::constant(divisor, e->type)});
}

bool is_multiple(const Linear::Term& term, int64_t divisor) {
  return ir::is_multiple(term.atom, divisor / std::gcd(term.coefficient % divisor, divisor));
}

}  // namespace

/// The whole is radix * high + low, with low in [0, radix).
struct Linear::Split {
  int64_t radix;
  Linear high;
  Linear low;
};

Linear::Linear(const Expr& e) : type_(e->type) {
  if (add(e).exact_) return;
  *this = Linear(type_);
  add_atom(e, 1);
}

int64_t Linear::multiply_add(int64_t a, int64_t b, int64_t c) {
  int64_t result = 0;
  bool overflows = __builtin_mul_overflow(a, b, &result);
  overflows |= __builtin_add_overflow(result, c, &result);
  const auto wrapped = static_cast<int64_t>(numeric::extend(result, type_));
  exact_ = exact_ && !overflows && wrapped == result;
  return wrapped;
}

Linear& Linear::add(const Expr& e, int64_t factor) {
  if (const auto value = as_integer(e)) {
    constant_ = multiply_add(*value, factor, constant_);
  } else if (e->op == Op::Add || e->op == Op::Sub) {
    add(e->args[0], factor).add(e->args[1], multiply_add(factor, e->op == Op::Add ? 1 : -1, 0));
  } else if (const auto scale = e->op == Op::Mul ? as_integer(e->args[1]) : std::nullopt) {
    add(e->args[0], multiply_add(*scale, factor, 0));
  } else {
    add_atom(e, factor);
  }
  return *this;
}

void Linear::add_atom(const Expr& atom, int64_t coefficient) {
  const auto found = std::ranges::find_if(terms_, [&](const Term& term) { return same(term.atom, atom); });
  if (found == terms_.end()) {
    if (coefficient != 0) terms_.push_back({atom, coefficient});
    return;
  }
  found->coefficient = multiply_add(coefficient, 1, found->coefficient);
  if (found->coefficient == 0) terms_.erase(found);
}

Bounds Linear::bounds() const {
  Bounds sum{constant_, constant_};
  for (const Term& term : terms_) sum = sum + term.atom->bounds * Bounds{term.coefficient, term.coefficient};
  return !exact_ || may_wrap(sum, type_) ? Bounds{} : sum;
}

// x % m + x / m * m is x, and x % m + x / m % n * m is x % (m * n).
bool Linear::join_digits() {
  for (const Term& low : terms_) {
    const int64_t radix = divisor_of(low.atom, Op::Mod);
    if (radix == 0) continue;
    const Expr& whole = low.atom->args[0];
    for (const Term& high : terms_) {
      if (&high == &low || high.coefficient % radix != 0 || high.coefficient / radix != low.coefficient)
        continue;
      const Expr above = Linear(whole).quotient(radix);
      const int64_t next = divisor_of(high.atom, Op::Mod);
      const bool is_rest = same(high.atom, above);
      const bool is_next = next > 0 && next <= INT32_MAX / radix && same(high.atom->args[0], above);
      if (!is_rest && !is_next) continue;
      const Expr joined = is_rest ? whole : divided(Op::Mod, whole, radix * next);
      const auto [first, second] = std::pair(low, high);
      add(first.atom, -first.coefficient)
          .add(second.atom, -second.coefficient)
          .add(joined, first.coefficient);
      return true;
    }
  }
  return false;
}

Expr Linear::build() const {
  Linear joined = *this;
  while (joined.join_digits()) {
  }
  std::ranges::sort(joined.terms_, [](const Term& a, const Term& b) {
    return a.coefficient != b.coefficient ? a.coefficient > b.coefficient : compare(a.atom, b.atom) < 0;
  });
  Expr sum;
  const auto append = [&](const Expr& atom, int64_t coefficient) {
    const bool subtract = sum.defined() && coefficient < 0 && coefficient != bounds_of(type_).min;
    const Expr scale = ir::constant(subtract ? -coefficient : coefficient, type_);
    Expr part = scale;
    if (atom.defined()) part = is_constant(scale, 1) ? atom : unsimplified(Op::Mul, type_, {atom, scale});
    sum = sum.defined() ? unsimplified(subtract ? Op::Sub : Op::Add, type_, {sum, part}) : part;
  };
  for (const Term& term : joined.terms_) append(term.atom, term.coefficient);
  if (joined.constant_ != 0 || !sum.defined()) append({}, joined.constant_);
  // A partial sum may overflow where the whole does not, so only the terms bound it.
  return joined.terms_.empty() || joined.sole_atom() != nullptr ? sum : with_bounds(sum, joined.bounds());
}

std::optional<Linear::Split> Linear::split_below(int64_t divisor) const {
  std::optional<Split> best;
  for (const Term& candidate : terms_) {
    const int64_t radix = std::gcd(candidate.coefficient % divisor, divisor);
    if (radix == 1 || radix == divisor || (best && radix <= best->radix)) continue;
    Split split{radix, Linear(type_, floor_div(constant_, radix)),
                Linear(type_, floor_mod(constant_, radix))};
    for (const Term& term : terms_) {
      const bool high = term.coefficient % radix == 0;
      (high ? split.high : split.low).add_atom(term.atom, high ? term.coefficient / radix : term.coefficient);
    }
    const Bounds low = split.low.bounds();
    if (low.min >= 0 && low.max < radix) best = std::move(split);
  }
  return best;
}

const Expr* Linear::sole_atom() const {
  return terms_.size() == 1 && terms_[0].coefficient == 1 && constant_ == 0 ? &terms_[0].atom : nullptr;
}

// Taking terms out of a sum, or raising its constant, must not make what is left overflow.
bool Linear::can_reduce_to(const Linear& rest) const {
  const Bounds range = rest.bounds();
  const Bounds limits = bounds_of(type_);
  const auto adds = [](const Term& term) { return term.coefficient > 0 && term.atom->bounds.min >= 0; };
  return (range.min > limits.min && range.max < limits.max) || rest.sole_atom() != nullptr ||
         (constant_ >= 0 && std::ranges::all_of(terms_, adds));
}

Expr Linear::quotient(int64_t divisor) const {
  Linear whole(type_, floor_div(constant_, divisor));
  Linear rest(type_, floor_mod(constant_, divisor));
  for (const Term& term : terms_) {
    const int64_t common = std::gcd(term.coefficient % divisor, divisor);
    if (common == divisor) {
      whole.add_atom(term.atom, term.coefficient / divisor);
    } else if (is_multiple(term, divisor)) {
      whole.add_atom(divided(Op::Div, term.atom, divisor / common), term.coefficient / common);
    } else {
      rest.add_atom(term.atom, term.coefficient);
    }
  }
  if (!can_reduce_to(rest)) return divided(Op::Div, build(), divisor);
  return whole.add(rest.quotient_of_rest(divisor)).build();
}

Expr Linear::quotient_of_rest(int64_t divisor) const {
  const Bounds range = bounds();
  if (floor_div(range.min, divisor) == floor_div(range.max, divisor)) {
    return ir::constant(floor_div(range.min, divisor), type_);
  }
  if (const auto split = split_below(divisor)) return split->high.quotient(divisor / split->radix);
  if (const Expr* atom = sole_atom()) {
    const int64_t inner = divisor_of(*atom, Op::Div);
    if (inner > 0 && inner <= INT32_MAX / divisor) return Linear((*atom)->args[0]).quotient(inner * divisor);
    const int64_t period = divisor_of(*atom, Op::Mod);
    if (period > 0 && period % divisor == 0) {
      return Linear(Linear((*atom)->args[0]).quotient(divisor)).remainder(period / divisor);
    }
  }
  return divided(Op::Div, build(), divisor);
}

Expr Linear::remainder(int64_t divisor) const {
  Linear rest(type_, floor_mod(constant_, divisor));
  for (const Term& term : terms_) {
    if (!is_multiple(term, divisor)) rest.add_atom(term.atom, term.coefficient);
  }
  // Wrapping does not change a remainder by a power of two.
  if (!is_power_of_two(divisor) && !can_reduce_to(rest)) return divided(Op::Mod, build(), divisor);
  const Bounds range = rest.bounds();
  if (const int64_t turns = floor_div(range.min, divisor); turns == floor_div(range.max, divisor)) {
    return rest.add(ir::constant(divisor, type_), -turns).build();
  }
  if (auto split = rest.split_below(divisor)) {
    return split->low.add(split->high.remainder(divisor / split->radix), split->radix).build();
  }
  if (const Expr* atom = rest.sole_atom()) {
    const int64_t period = divisor_of(*atom, Op::Mod);
    if (period > 0 && period % divisor == 0) return Linear((*atom)->args[0]).remainder(divisor);
  }
  return divided(Op::Mod, rest.build(), divisor);
}

}  // namespace tilewright::ir
