#include <utility>

#include "ir/coordinates.h"
#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

class Flattener {
 public:
  explicit Flattener(Context& context) : context_(context) {}

  void flatten(ir::Block& block) const {
    ir::transform(block, [&](ir::Stmt&& stmt, ir::Block& out) {
      ir::visit_fields(stmt, {.expr = [&](Expr& e) {
                         e = ir::rewrite(e, [&](const Expr& part) { return flat_load(part); });
                       }});
      Expr allowed = stmt.as<ir::Print>() != nullptr ? context_.block_is_real : Expr(true);
      ir::visit_fields(stmt,
                       {.memory = [&](ir::Buffer& buffer, std::vector<Expr>& indices, ir::Effect effect) {
                         allowed = allowed && inside(buffer, indices);
                         if (buffer->space == ir::Space::Global && effect != ir::Effect::Read)
                           allowed = allowed && context_.block_is_real;
                         indices = {offset(buffer, indices)};
                       }});
      if (auto* move = stmt.as<ir::Move>(); move != nullptr && !ir::is_constant(allowed, 1)) {
        move->guard = (move->guard.defined() ? move->guard : Expr(true)) && std::exchange(allowed, true);
      }
      if (auto* move = stmt.as<ir::Move>();
          move != nullptr && context_.windows.contains(move->source.buffer)) {
        move->base = offset(move->source.buffer, context_.windows.at(move->source.buffer));
      }
      append_if(out, allowed, {std::move(stmt)});
    });
  }

 private:
  /// A wide move's first element speaks for the rest: it is aligned, and so is the end of the row.
  Expr inside(const ir::Buffer& buffer, const std::vector<Expr>& indices) const {
    if (buffer->space != ir::Space::Global || context_.unmasked.contains(buffer)) return true;
    return ir::is_inside(indices, buffer->shape);
  }

  static DType offset_type(const ir::Buffer& tensor) {
    // Simplified sums may pass through values somewhat larger than the offset itself.
    constexpr double kSmall = INT32_MAX / 4;
    double reach = 0;
    for (int axis = 0; axis < tensor->rank(); ++axis) {
      const ir::Bounds stride = tensor->strides[axis]->bounds;
      reach += static_cast<double>(tensor->shape[axis]->bounds.max) *
               std::max(-static_cast<double>(stride.min), static_cast<double>(stride.max));
    }
    return reach < kSmall ? DType::Int32 : DType::Int64;
  }

  Expr offset_in_window(const ir::Buffer& tensor, const std::vector<Expr>& indices) const {
    const std::vector<Expr>& origin = context_.windows.at(tensor);
    Expr base = ir::constant(0, DType::Int64);
    Expr rest = ir::constant(0);
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      base = base + origin[axis] * tensor->strides[axis];
      rest =
          rest + cast(indices[axis] - origin[axis], DType::Int32) * cast(tensor->strides[axis], DType::Int32);
    }
    return base + rest;
  }

  Expr offset(const ir::Buffer& buffer, const std::vector<Expr>& indices) const {
    // A direct copy's target is an offset already.
    if (buffer->space == ir::Space::Shared && std::ssize(indices) < buffer->rank()) return indices.front();
    if (buffer->space == ir::Space::Shared) return context_.layouts.at(buffer).position_of(indices).offset;
    const bool is_global = buffer->space == ir::Space::Global;
    if (context_.windows.contains(buffer)) return offset_in_window(buffer, indices);
    const DType type = is_global ? offset_type(buffer) : DType::Int32;
    Expr sum = ir::constant(0, type);
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const Expr index = cast(indices[axis], type);
      sum = is_global ? sum + index * cast(buffer->strides[axis], type) : sum * buffer->shape[axis] + index;
    }
    return sum;
  }

  Expr flat_load(const Expr& e) const {
    if (e->op != ir::Op::Load) return e;
    return if_then_else(inside(e->buffer, e->args), ir::load(e->buffer, {offset(e->buffer, e->args)}),
                        ir::constant(0, e->type));
  }

  const Context& context_;
};

}  // namespace

void flatten_accesses(Context& context) {
  const Flattener flattener(context);
  for (ir::Block* block : {&context.kernel.body, &context.producer, &context.producer_teardown,
                           &context.barrier_setup, &context.warm_up})
    flattener.flatten(*block);
}

}  // namespace tilewright::passes
