#include "lang/index_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/evaluate.h"
#include "ir/printer.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

using ir::Op;

// No target has this many bytes of shared memory, or registers, for a block.
constexpr int64_t kMaxPositions = int64_t{1} << 18;
constexpr int64_t kMaxOperations = 1000;

std::string text_of(const std::vector<int64_t>& point) { return fmt::format("[{}]", fmt::join(point, ", ")); }

}  // namespace

IndexTable::IndexTable(const ir::Buffer& tile, std::vector<int64_t> box, const IndexFunction& function,
                       SourceLocation where)
    : name_(tile->name), box_(std::move(box)), where_(where) {
  if (points() > kMaxPositions)
    refuse(fmt::format("has {} places, and the most is {}; use a smaller tile", points(), kMaxPositions));
  for (const int64_t extent : box_)
    variables_.push_back(ir::index_variable(fmt::format("i{}", variables_.size()), extent));
  for (const Expr& given : function(variables_)) {
    results_.push_back(ir::settle(given));
    check_result(results_.back());
  }
  if (results_.empty()) refuse("gives no index; return one or more");
  values_.resize(results_.size());
  for (int64_t number = 0; number < points(); ++number) {
    const std::vector<int64_t> at = point(number);
    for (size_t i = 0; i < results_.size(); ++i) {
      const auto value = static_cast<int64_t>(value_at(results_[i], at));
      if (value < 0 || value >= kMaxPositions) {
        refuse(fmt::format("gives {} for index {} of element {}, but an index must be from 0 to {}", value, i,
                           text_of(at), kMaxPositions - 1));
      }
      values_[i].push_back(value);
    }
  }
}

void IndexTable::check_result(const Expr& result) const {
  if (result->size > kMaxOperations)
    refuse(fmt::format("has an index of {} operations, and the most is {}", result->size, kMaxOperations));
  if (!is_integer(result->type))
    refuse(fmt::format("gives a {}, but an index must be an integer", name_of(result->type)));
  ir::contains(result, [&](const Expr& part) {
    const auto is_own = [&](const Expr& variable) { return ir::same(part, variable); };
    if (part->op == Op::Load || (part->op == Op::Variable && std::ranges::none_of(variables_, is_own))) {
      refuse(fmt::format("depends on {}, but may use only constants and the element's indices",
                         ir::to_text(part)));
    }
    return false;
  });
}

uint64_t IndexTable::value_at(const Expr& e, const std::vector<int64_t>& point) const {
  if (e->op == Op::Constant) return e->bits;
  if (e->op == Op::Variable) {
    const auto found = std::ranges::find(variables_, e->bits, [](const Expr& v) { return v->bits; });
    return static_cast<uint64_t>(point[found - variables_.begin()]);
  }
  if (e->op == Op::Select) return value_at(e->args[value_at(e->args[0], point) != 0 ? 1 : 2], point);
  std::array<uint64_t, 3> operands{};
  for (size_t i = 0; i < e->args.size(); ++i) operands.at(i) = value_at(e->args[i], point);
  if ((e->op == Op::Div || e->op == Op::Mod) && !is_float(e->type) && operands[1] == 0)
    refuse(fmt::format("divides by zero at element {}", text_of(point)));
  return ir::evaluate(*e.operator->(), std::span(operands).first(e->args.size()));
}

std::vector<int64_t> IndexTable::point(int64_t number) const {
  std::vector<int64_t> result(box_.size());
  for (size_t axis = box_.size(); axis-- > 0; number /= box_[axis]) result[axis] = number % box_[axis];
  return result;
}

IndexTable::Flat IndexTable::flatten(size_t first, size_t last) const {
  Flat flat{ir::constant(0), std::vector<int64_t>(points(), 0)};
  for (size_t i = first; i < last; ++i) {
    const int64_t extent = std::ranges::max(values_[i]) + 1;
    flat.size *= extent;
    if (flat.size > kMaxPositions)
      refuse(fmt::format("spreads over more than {} places; use less padding", kMaxPositions));
    flat.expression = flat.expression * extent + cast(results_[i], DType::Int32);
    for (int64_t number = 0; number < points(); ++number)
      flat.values[number] = flat.values[number] * extent + values_[i][number];
  }
  return flat;
}

void IndexTable::require_one_to_one(const Flat& flat) const {
  std::vector<int64_t> owners(flat.size, -1);
  for (int64_t number = 0; number < points(); ++number) {
    const int64_t other = std::exchange(owners[flat.values[number]], number);
    if (other < 0) continue;
    std::vector<int64_t> place;
    for (const std::vector<int64_t>& column : values_) place.push_back(column[number]);
    refuse(fmt::format("puts both {} and {} at {}; each element needs a place of its own",
                       text_of(point(other)), text_of(point(number)), text_of(place)));
  }
}

void IndexTable::refuse(std::string_view fault) const {
  fail_at<CompileError>(where_, "the layout of '{}' {}", name_, fault);
}

}  // namespace tilewright::lang
