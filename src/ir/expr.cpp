#include "ir/expr.h"

#include <algorithm>
#include <atomic>

#include "ir/facts.h"
#include "ir/simplify.h"
#include "numeric/convert.h"
#include "support/diagnostics.h"

namespace tilewright::ir {

uint64_t next_identity() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

std::vector<int64_t> BufferNode::extents() const {
  std::vector<int64_t> result;
  for (const Expr& extent : shape) {
    ensure(extent->op == Op::Constant, "a tile has a run-time size");
    result.push_back(extent->bounds.min);
  }
  return result;
}

int64_t BufferNode::elements() const { return product(extents()); }

Buffer make_buffer(std::string name, DType dtype, Space space, std::span<const int64_t> shape,
                   SourceLocation where) {
  BufferNode node{.name = std::move(name), .dtype = dtype, .space = space, .where = where};
  for (const int64_t extent : shape) node.shape.push_back(constant(extent));
  return std::make_shared<BufferNode>(std::move(node));
}

Expr constant_bits(uint64_t bits, DType type) {
  return seal({.op = Op::Constant, .type = type, .bits = bits});
}

Expr constant(int64_t value, DType type) {
  return constant_bits(numeric::convert(value, DType::Int64, type), type);
}

Expr variable(std::string name, DType type, Bounds bounds, int64_t multiple) {
  const Bounds limits = bounds_of(type);
  return seal({.op = Op::Variable,
               .type = type,
               .bits = next_identity(),
               .name = std::move(name),
               .bounds = {std::max(bounds.min, limits.min), std::min(bounds.max, limits.max)},
               .multiple = multiple});
}

Expr index_variable(std::string name, int64_t extent) {
  return variable(std::move(name), DType::Int32, {0, std::max<int64_t>(extent, 1) - 1});
}

Expr variable_for(std::string name, const Expr& value) {
  return variable(std::move(name), value.dtype(), value->bounds, value->multiple);
}

Expr load(Buffer buffer, std::vector<Expr> indices, int64_t epoch) {
  const DType type = buffer->dtype;
  return seal({.op = Op::Load,
               .type = type,
               .args = std::move(indices),
               .buffer = std::move(buffer),
               .epoch = epoch});
}

Expr checked(const Expr& index, int64_t extent, const Buffer& buffer) {
  return simplified({.op = Op::Checked,
                     .type = index->type,
                     .args = {index, constant(extent, index->type)},
                     .buffer = buffer});
}

Expr shuffle_xor(const Expr& value, int lane_mask) {
  return unsimplified(Op::ShuffleXor, value->type, {value, constant(lane_mask)});
}

Expr hardware_index(Op op, int64_t extent, int axis) {
  return seal(
      {.op = op, .type = DType::Int32, .bits = static_cast<uint64_t>(axis), .bounds = {0, extent - 1}});
}

Expr settle(const Expr& value) {
  ensure(value.defined(), "an expression is empty");
  return value->literal
             ? constant_bits(numeric::convert(value->bits, value->type, value.dtype()), value.dtype())
             : value;
}

std::optional<int64_t> as_integer(const Expr& e) {
  if (!e.defined() || e->op != Op::Constant || is_float(e->type)) return std::nullopt;
  return static_cast<int64_t>(e->bits);
}

bool is_constant(const Expr& e, int64_t value) { return as_integer(e) == value; }
bool is_multiple(const Expr& e, int64_t factor) { return e->multiple % factor == 0; }
bool same(const Expr& a, const Expr& b) { return compare(a, b) == 0; }

bool contains(const Expr& e, const std::function<bool(const Expr&)>& test) {
  return test(e) || std::ranges::any_of(e->args, [&](const Expr& arg) { return contains(arg, test); });
}

bool uses(const Expr& e, const Expr& variable) {
  return contains(e,
                  [&](const Expr& part) { return part->op == Op::Variable && part->bits == variable->bits; });
}

Expr with_args(const Expr& e, std::vector<Expr> args) {
  return simplified({.op = e->op,
                     .type = e->type,
                     .bits = e->bits,
                     .args = std::move(args),
                     .buffer = e->buffer,
                     .epoch = e->epoch});
}

Expr rewrite(const Expr& e, const std::function<Expr(const Expr&)>& rule) {
  std::vector<Expr> args;
  args.reserve(e->args.size());
  bool changed = false;
  for (const Expr& arg : e->args) {
    args.push_back(rewrite(arg, rule));
    changed |= args.back().operator->() != arg.operator->();
  }
  if (!changed) return rule(e);
  // Simplifying may leave just an operand, which the rule has seen already.
  const Expr rebuilt = with_args(e, args);
  const bool seen = rebuilt->op != e->op || std::ranges::any_of(args, [&](const Expr& arg) {
                      return arg.operator->() == rebuilt.operator->();
                    });
  return seen ? rebuilt : rule(rebuilt);
}

Expr substitute(const Expr& e, const Substitution& values) {
  return rewrite(e, [&](const Expr& part) {
    if (part->op != Op::Variable) return part;
    const auto found =
        std::ranges::find_if(values, [&](const auto& pair) { return pair.first->bits == part->bits; });
    return found == values.end() ? part : cast(found->second, part->type);
  });
}

}  // namespace tilewright::ir
