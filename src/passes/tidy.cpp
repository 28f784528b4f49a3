#include <algorithm>

#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

using ir::Op;

/// float32 has more than twice the digits of a narrow float, so this rounds as the narrow operation would.
Expr widen_narrow_arithmetic(const Expr& e) {
  const bool only_moves = e->args.empty() || e->op == Op::Load || e->op == Op::Cast ||
                          e->op == Op::Reinterpret || e->op == Op::Select || e->op == Op::ShuffleXor;
  if (only_moves || !is_narrow_float(e->args[0]->type)) return e;
  ir::ExprNode wide{
      .op = e->op, .type = e->type == DType::Bool ? DType::Bool : DType::Float32, .bits = e->bits};
  std::vector<Expr> args;
  for (const Expr& arg : e->args) args.push_back(cast(arg, DType::Float32));
  return cast(ir::with_args(Expr(std::make_shared<ir::ExprNode>(wide)), std::move(args)), e->type);
}

/// An array stays in registers only if every index is a constant after unrolling.
void unroll_if_it_indexes_registers(ir::For& loop) {
  constexpr int64_t kMaxUnrolled = 512;
  if (loop.unrolled || loop.extent->op != Op::Constant || loop.extent->bounds.max > kMaxUnrolled) return;
  loop.unrolled = std::ranges::any_of(ir::uses_in(loop.body), [&](const ir::Use& use) {
    return use.buffer->space == ir::Space::Local && ir::uses(use.indices.front(), loop.variable);
  });
}

void simplify_control(ir::Stmt&& stmt, ir::Block& out) {
  if (auto* branch = stmt.as<ir::If>()) {
    if (const auto taken = ir::as_integer(branch->condition)) {
      append(out, std::move(*taken != 0 ? branch->then_body : branch->else_body));
      return;
    }
    if (branch->then_body.empty() && branch->else_body.empty()) return;
  } else if (auto* loop = stmt.as<ir::For>()) {
    if (loop->body.empty() || loop->extent->bounds.max <= 0) return;
    unroll_if_it_indexes_registers(*loop);
  } else if (const auto* group = stmt.as<ir::Step>(); group != nullptr && group->body.empty()) {
    return;
  }
  out.push_back(std::move(stmt));
}

/// Works backwards, so that a Let goes with the only Let that used it.
void drop_unused_lets(ir::Block& block, std::set<uint64_t>& used) {
  for (size_t i = block.size(); i-- > 0;) {
    const auto* let = block[i].as<ir::Let>();
    if (let != nullptr && used.erase(let->variable->bits) == 0) {
      block.erase(block.begin() + static_cast<ptrdiff_t>(i));
      continue;
    }
    ir::visit_fields(block[i], {.expr =
                                    [&](Expr& e) {
                                      ir::contains(e, [&](const Expr& part) {
                                        if (part->op == Op::Variable) used.insert(part->bits);
                                        return false;
                                      });
                                    },
                                .block = [&](ir::Block& body) { drop_unused_lets(body, used); }});
  }
}

}  // namespace

void tidy(Context& context) {
  ir::Block& body = context.kernel.body;
  ir::rewrite(body, widen_narrow_arithmetic);
  ir::transform(body, simplify_control);
  std::set<uint64_t> used;
  drop_unused_lets(body, used);
}

}  // namespace tilewright::passes
