#include "passes/matrix_products.h"

#include "passes/gemm_plan.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

using ir::SyncKind;

/// The part of a shared operand that starts `outer` along M or N and `depth` along K.
ir::MmaOperand shared_operand(const ir::Region& region, bool k_innermost, const Expr& outer,
                              const Expr& depth, const Context& context) {
  std::vector<Expr> start = region.origin;
  start.end()[-2] = start.end()[-2] + (k_innermost ? outer : depth);
  start.back() = start.back() + (k_innermost ? depth : outer);
  const int panel = context.swizzle_of(region.buffer);
  const auto rows = static_cast<int>(region.buffer->extents().end()[-2]);
  // The leading offset steps from panel to panel, which an instruction never does along K.
  return {{region.buffer, std::move(start)},
          ir::SharedMatrix{.swizzle_bytes = panel,
                           .leading_byte_offset = k_innermost ? 16 : rows * panel,
                           .stride_byte_offset = 8 * panel,
                           .transposed = !k_innermost}};
}

ir::MmaOperand register_operand(const ir::Region& region, const Layout& fragment, const Expr& index,
                                bool packed = false) {
  return {{region.buffer, {index * (fragment.size(Input::Register) / (packed ? 2 : 1))}}};
}

ir::Stmt pin(const ir::Region& fragment) { return sync(SyncKind::PinRegisters, 0, {fragment.buffer, {0}}); }

}  // namespace

ir::Block lower_gemm(const ir::Gemm& gemm, const Context& context) {
  const arch::Instruction& instruction = *gemm.plan.instruction;
  const GemmShape shape = shape_of(gemm);
  const int64_t along_m = shape.m / gemm.plan.groups_m / instruction.m;
  const int64_t along_n = shape.n / gemm.plan.groups_n / instruction.n;
  const int64_t along_k = shape.k / instruction.k;
  const Expr group = context.thread / instruction.lanes;
  const bool a_in_registers = gemm.a.buffer->space == ir::Space::Fragment;

  const auto one = [&](const Expr& m, const Expr& n, const Expr& k) -> ir::Block {
    const Expr row = (group % gemm.plan.groups_m * along_m + m) * instruction.m;
    const Expr column = (group / gemm.plan.groups_m % gemm.plan.groups_n * along_n + n) * instruction.n;
    ir::Mma mma{
        &instruction,
        a_in_registers ? register_operand(gemm.a, instruction.a, m * along_k + k, gemm.a_packed.has_value())
                       : shared_operand(gemm.a, !gemm.transpose_a, row, k * instruction.k, context),
        instruction.b ? register_operand(gemm.b, *instruction.b, n * along_k + k, gemm.b_packed.has_value())
                      : shared_operand(gemm.b, gemm.transpose_b, column, k * instruction.k, context),
        register_operand(gemm.c, instruction.d, m * along_n + n).start,
        instruction.asynchronous ? !gemm.clear || k != 0 : Expr()};
    if (instruction.scales) {
      mma.a_scale = {gemm.a_scale.buffer, {m * along_k + k}};
      mma.b_scale = {gemm.b_scale.buffer, {n * along_k + k}};
    }
    if (runs_exchanged(instruction)) {
      std::swap(mma.a, mma.b);
      std::swap(mma.a_scale, mma.b_scale);
    }
    return {{std::move(mma)}};
  };
  ir::Block products = repeated("kk", along_k, [&](const Expr& k) {
    return repeated("mi", along_m, [&](const Expr& m) {
      return repeated("ni", along_n, [&](const Expr& n) { return one(m, n, k); });
    });
  });
  if (!instruction.asynchronous) return products;

  ir::Block out{pin(gemm.c)};
  if (a_in_registers) out.push_back(pin(gemm.a));
  out.push_back(sync(SyncKind::MmaFence));
  append(out, std::move(products));
  out.push_back(sync(SyncKind::MmaCommit));
  if (!gemm.plan.left_running) out.push_back(sync(SyncKind::MmaWait, 0));
  out.push_back(pin(gemm.c));
  return out;
}

}  // namespace tilewright::passes
