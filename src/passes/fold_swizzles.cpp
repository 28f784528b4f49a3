// A direct copy cannot choose where a lane's bytes land, so the layout's inverse chooses what the lane loads.
#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/lane_values.h"
#include "ir/stated_layout.h"
#include "passes/passes.h"

namespace tilewright::passes {
namespace {

using Table = std::vector<int64_t>;

/// Whether each block of `period` entries is the first one plus a constant.
bool repeats(const Table& table, size_t period) {
  for (size_t i = period; i < table.size(); ++i) {
    if (table[i] != table[i % period] + table[i - i % period] - table[0]) return false;
  }
  return true;
}

/// Each bit of the entries is picked out of constants that hold it for 64 of them.
Expr look_up_bits(const Table& table, const Expr& index) {
  constexpr int kWordBits = 64;
  const int64_t least = std::ranges::min(table);
  int64_t unit = 0;
  for (const int64_t entry : table) unit = std::gcd(unit, entry - least);
  Expr sum = ir::constant(least);
  for (int64_t weight = unit; weight <= std::ranges::max(table) - least; weight *= 2) {
    std::vector<uint64_t> words(ceil_div(std::ssize(table), kWordBits));
    for (size_t i = 0; i < table.size(); ++i)
      words[i / kWordBits] |= static_cast<uint64_t>((table[i] - least) / weight % 2) << i % kWordBits;
    Expr word = ir::constant_bits(words[0], DType::UInt64);
    for (int i = 1; i < std::ssize(words); ++i)
      word = if_then_else(index / kWordBits == i, ir::constant_bits(words[i], DType::UInt64), word);
    sum = sum + (cast(word >> cast(index % kWordBits, DType::UInt64), DType::Int32) & 1) * weight;
  }
  return sum;
}

/// table[index] as arithmetic, which is short where the table is regular.
Expr look_up(const Table& table, const Expr& index) {
  const int64_t step = table.size() > 1 ? table[1] - table[0] : 0;
  const auto bends = [&](int64_t entry, int64_t next) { return next - entry != step; };
  if (std::ranges::adjacent_find(table, bends) == table.end()) return index * step + table[0];
  for (int64_t period = 2; period * 2 <= std::ssize(table) + 1; ++period) {
    if (!repeats(table, period)) continue;
    Table starts;
    for (size_t i = 0; i < table.size(); i += period) starts.push_back(table[i] - table[0]);
    return look_up({table.begin(), table.begin() + period}, index % period) + look_up(starts, index / period);
  }
  return look_up_bits(table, index);
}

/// For each axis, the element that starts each run of a stated layout. Padding repeats the run before it.
std::vector<Table> invert(const ir::StatedLayout& stated, std::span<const int64_t> shape, int64_t run) {
  std::vector<Table> elements(shape.size());
  for (int64_t first = 0; first < product(shape); first += run) {
    int64_t rest = first;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      elements[axis].push_back(rest % shape[axis]);
  }
  const ir::LaneValues offsets = ir::evaluate_in_lanes(stated.offset, [&](const Expr& index) {
    const auto axis = std::ranges::find_if(stated.indices, [&](const Expr& e) { return ir::same(e, index); });
    return elements.at(axis - stated.indices.begin());
  });
  ensure(offsets.size() == elements[0].size(), "a stated layout cannot be evaluated");
  std::vector<Table> tables;
  for (const Table& coordinates : elements) {
    Table& table = tables.emplace_back(stated.elements / run, -1);
    for (size_t i = 0; i < offsets.size(); ++i) table.at(offsets[i] / run) = coordinates[i];
    for (size_t i = 0; i < table.size(); ++i) {
      if (table[i] < 0) table[i] = i == 0 ? 0 : table[i - 1];
    }
  }
  return tables;
}

/// Without the stage.
std::vector<Expr> element_at(const ir::Move& move, const Context& context) {
  const ir::Buffer& staged = move.target.buffer;
  const Expr& offset = move.target.indices.front();
  if (!ir::has_free_layout(staged)) {
    const std::vector<Expr> element =
        context.layouts.at(staged).element_at(layout::Position<Expr>{.offset = offset});
    return {element.begin() + 1, element.end()};
  }
  const std::vector<int64_t> shape = staged->extents();
  std::vector<Expr> element;
  for (const Table& table : invert(*staged->stated, std::span(shape).subspan(1), move.count))
    element.push_back(look_up(table, offset % staged->stated->elements / move.count));
  return element;
}

}  // namespace

void fold_swizzles(Context& context) {
  if (context.landing_elements.empty()) return;
  ir::transform(context.kernel.body, [&](ir::Stmt&& stmt, ir::Block& out) {
    if (auto* move = stmt.as<ir::Move>(); move != nullptr && move->landing.defined()) {
      const std::vector<Expr>& placeholders = context.landing_elements.at(move->target.buffer);
      const std::vector<Expr> element = element_at(*move, context);
      ir::Substitution names;
      for (size_t axis = 0; axis < element.size(); ++axis) {
        names.emplace_back(placeholders[axis],
                           ir::variable_for(placeholders[axis]->name, placeholders[axis]));
        out.push_back({ir::Let{names.back().second, element[axis]}});
      }
      for (Expr& index : move->source.indices) index = ir::substitute(index, names);
    }
    out.push_back(std::move(stmt));
  });
}

}  // namespace tilewright::passes
