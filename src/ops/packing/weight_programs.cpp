#include "ir/gemm_layouts.h"
#include "numeric/dtype.h"
#include "ops/matmul_operands.h"
#include "ops/packing/matmul_programs.h"
#include "ops/packing/program_parts.h"

namespace tilewright::packing {
namespace {

namespace T = lang;

struct Parameters {
  Parameters(const Plan& plan, const ops::MatmulProblem& problem)
      : a(ops::declare("a", problem.a, m, k)),
        weight(plan, Role::Rhs, 1, ceildiv(n, plan.tile()[1]), ceildiv(k, plan.tile()[2]),
               kLineBytes / bytes_of(plan.dtype())),
        out(ops::declare("out", problem.out, m, n)) {}

  std::vector<Expr> grid(const ops::MatmulConfig& config) const {
    return {ceildiv(n, config.block_n), ceildiv(m, config.block_m)};
  }

  Expr m = T::dynamic("M");
  Expr n = T::dynamic("N");
  Expr k = T::dynamic("K");
  T::Buffer a;
  PackedTensor weight;
  T::Buffer out;
};

/// A fragment [N, K] whose slots are in the packed order.
T::Buffer packed_fragment(const Plan& plan, const ops::MatmulConfig& config) {
  const arch::Instruction& instruction = *plan.state().instruction;
  const ir::GemmPlan warps{&instruction, 1, config.threads / instruction.lanes};
  const layout::Layout layout =
      transposed(ir::b_layout(warps, {instruction.m, config.block_n, config.block_k}, config.threads));
  T::Buffer fragment = T::alloc_fragment("weight", {config.block_n, config.block_k}, plan.dtype());
  T::annotate_fragment(fragment, [&](const std::vector<Expr>& element) {
    const layout::Position<Expr> position = layout.position_of(element);
    return std::vector{position.thread, position.slot};
  });
  return fragment;
}

}  // namespace

Program direct_weight_program(const Plan& plan, const ops::MatmulProblem& problem,
                              const ops::MatmulConfig& config) {
  const int64_t tile_n = plan.tile()[1];
  const int64_t tile_k = plan.tile()[2];
  const int64_t parts = config.block_k / tile_k;
  const bool flipped = problem.a.order == ops::Order::ColumnMajor;
  const T::GemmOptions options{.transpose_a = flipped,
                               .policy = GemmWarpPolicy::FullCol,
                               .instruction = instruction_for(plan, problem)};

  return T::program("weight_matmul", [&] {
    const Parameters p(plan, problem);
    const T::Buffer a = flipped ? T::transposed(p.a) : p.a;
    T::kernel(p.grid(config), config.threads, [&](const Expr& bx, const Expr& by) {
      const Expr row = by * config.block_m;
      const Expr column = bx * config.block_n;
      const T::Buffer a_tile = T::alloc_shared(
          "a_tile", {flipped ? config.block_k : config.block_m, flipped ? config.block_m : config.block_k},
          plan.dtype());
      const Sum sum(plan, problem, {config.block_m, config.block_n});
      std::vector<T::Buffer> fragments;
      const auto load = [&](int64_t part, const Expr& step) {
        T::parallel(fragments[part].shape(), [&](const Expr& j, const Expr& k) {
          fragments[part](j, k) =
              p.weight.at(0, (column + j) / tile_n, step * parts + part, (column + j) % tile_n, k);
        });
      };
      for (int64_t part = 0; part < parts; ++part) {
        fragments.push_back(T::alloc_fragment("weight", {config.block_n, tile_k}, plan.dtype()));
        load(part, 0);
      }

      // A fragment is refilled as soon as it is used, so its load has a whole step to arrive.
      T::pipelined(ceildiv(p.k, config.block_k), config.stages, [&](const Expr& step) {
        T::copy(flipped ? a(step * config.block_k, row) : a(row, step * config.block_k), a_tile);
        for (int64_t part = 0; part < parts; ++part) {
          const T::Subscript rows = T::slice(0, config.block_m);
          const T::Subscript along_k = T::slice(part * tile_k, tile_k);
          sum.add(flipped ? a_tile(along_k, rows) : a_tile(rows, along_k), fragments[part], options);
          load(part, step + 1);
        }
      });
      sum.store([&](const Expr& i, const Expr& j) { return p.out(row + i, column + j); });
    });
  });
}

Program staged_weight_program(const Plan& plan, const ops::MatmulProblem& problem,
                              const ops::MatmulConfig& config) {
  const int64_t tile_n = plan.tile()[1];
  const int64_t tile_k = plan.tile()[2];
  const int64_t tiles = config.block_n / tile_n;

  return T::program("weight_matmul", [&] {
    const Parameters p(plan, problem);
    const T::Buffer out = T::transposed(p.out);
    const int64_t lines = config.block_k / tile_k * p.weight.lines_per_tile();
    const Expr& width = p.weight.buffer().shape().back();
    T::kernel(p.grid(config), config.threads, [&](const Expr& bx, const Expr& by) {
      const T::Buffer a_tile = T::alloc_shared("a_tile", {config.block_m, config.block_k}, plan.dtype());
      const T::Buffer weight_tiles = T::alloc_shared("weight_tiles", {tiles, lines, width}, plan.dtype());
      const T::Buffer weight = packed_fragment(plan, config);
      const Sum sum(plan, problem, {config.block_n, config.block_m});

      T::pipelined(ceildiv(p.k, config.block_k), config.stages, [&](const Expr& step) {
        T::copy(p.a(by * config.block_m, step * config.block_k), a_tile);
        T::copy(p.weight.buffer().at({0, bx * tiles, step * lines, 0}), weight_tiles);
        T::parallel(weight.shape(), [&](const Expr& j, const Expr& k) {
          const auto [line, offset] = p.weight.place(k / tile_k, j % tile_n, k % tile_k);
          weight(j, k) = weight_tiles(j / tile_n, line, offset);
        });
        sum.add(weight, a_tile, {.policy = GemmWarpPolicy::FullRow});
      });
      sum.store([&](const Expr& j, const Expr& i) {
        return out(bx * config.block_n + j, by * config.block_m + i);
      });
    });
  });
}

}  // namespace tilewright::packing
