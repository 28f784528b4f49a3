#include "passes/shared_accesses.h"

#include <algorithm>
#include <utility>

#include "arch/bank_conflicts.h"
#include "ir/lane_values.h"
#include "passes/parallel_loops.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

using ir::LaneValues;

/// With extents that are powers of two, warps and iterations nearly always differ only by an XOR.
constexpr int kRegularSamples = 3;
constexpr int kIrregularSamples = 16;
constexpr int64_t kGuessedTrips = 16;
constexpr int64_t kGuessedSize = 4096;
constexpr int64_t kMostWeight = 1 << 20;

uint64_t first_lanes(int64_t count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }

/// One instruction in the code, and what surrounds it.
struct Site {
  ir::Use use;
  int bytes = 0;
  uint64_t lanes = UINT64_MAX;
  std::vector<Expr> conditions;
  int64_t weight = 1;
  SourceLocation where;
};

class Sites {
 public:
  Sites(const ir::Block& code, const Context& context) {
    scan(code, {});
    for (const ir::Use& use : ir::uses_in(context.producer)) pinned.insert(use.buffer);
  }

  std::vector<Site> all;
  std::set<ir::Buffer> pinned;
  /// By variable: a Let's value, and a loop's place among the loops.
  std::map<uint64_t, Expr> values;
  std::map<uint64_t, uint64_t> loops;

 private:
  void scan(const ir::Block& block, const Site& around) {
    for (const ir::Stmt& stmt : block) {
      Site site = around;
      if (stmt.where.line != 0) site.where = stmt.where;
      for (ir::Use& use : ir::direct_uses(stmt)) add(stmt, std::move(use), site);
      if (const auto* let = stmt.as<ir::Let>()) values[let->variable->bits] = let->value;
      if (const auto* loop = stmt.as<ir::For>()) {
        loops.emplace(loop->variable->bits, loops.size() + 1);
        const int64_t trips =
            std::clamp<int64_t>(ir::as_integer(loop->extent).value_or(kGuessedTrips), 1, kMostWeight);
        site.weight = std::min(site.weight * trips, kMostWeight);
      }
      if (const auto* branch = stmt.as<ir::If>()) {
        site.conditions.push_back(branch->condition);
        scan(branch->then_body, site);
        if (branch->else_body.empty()) continue;
        site.conditions.back() = !branch->condition;
        scan(branch->else_body, site);
      } else {
        ir::for_each_block(stmt, [&](const ir::Block& body) { scan(body, site); });
      }
    }
  }

  void add(const ir::Stmt& stmt, ir::Use use, Site site) {
    if (use.buffer->space != ir::Space::Shared) return;
    site.bytes = bytes_of(use.buffer->dtype);
    if (stmt.as<ir::Store>() == nullptr && !is_only_loaded(stmt, use.buffer))
      describe(stmt, use.buffer, site);
    site.use = std::move(use);
    all.push_back(std::move(site));
  }

  void describe(const ir::Stmt& stmt, const ir::Buffer& tile, Site& site) {
    if (const auto* move = stmt.as<ir::Move>()) {
      site.bytes *= move->count;
      // A direct copy fills whole lines, whatever the layout.
      if (move->landing.defined()) site.lanes = 0;
    } else if (const auto* matrices = stmt.as<ir::MatrixMove>()) {
      site.bytes = 16;
      site.lanes = first_lanes(int64_t{8} * matrices->count);
    } else if (const auto* atomic = stmt.as<ir::Atomic>()) {
      site.bytes *= std::max(static_cast<int>(atomic->values.size()), 1);
    } else {
      pinned.insert(tile);
    }
  }

  static bool is_only_loaded(const ir::Stmt& stmt, const ir::Buffer& tile) {
    int64_t others = std::ranges::count(ir::direct_uses(stmt), tile, &ir::Use::buffer);
    ir::for_each_expr(
        stmt, [&](const Expr& e) { others -= std::ranges::count(ir::uses_in(e), tile, &ir::Use::buffer); });
    return others == 0;
  }
};

/// One warp in one iteration of every loop. Sample 0 is the first of each.
class Sample {
 public:
  Sample(int number, const Sites& sites, const Context& context)
      : number_(number), sites_(sites), context_(context) {
    const int lanes = context.target.lanes;
    const int64_t warp = pick(0, ceil_div(context.threads, lanes));
    known_[context.warp->bits] = {warp};
    for (int lane = 0; lane < lanes; ++lane) {
      known_[context.lane->bits].push_back(lane);
      known_[context.kernel.thread_index->bits].push_back(warp * lanes + lane);
    }
    for (const Expr& block : context.kernel.block_indices) known_[block->bits] = {0};
    lanes_ = first_lanes(std::min<int64_t>(lanes, context.threads - warp * lanes));
  }

  /// With no lanes if the access does not run here, or its indices are unknown.
  layout::TileAccess access_at(const Site& site) {
    const arch::Target& target = context_.target;
    layout::TileAccess access{.bytes = site.bytes, .lanes = lanes_ & site.lanes, .weight = site.weight};
    if (access.lanes == 0) return access;
    for (const Expr& condition : site.conditions) {
      const LaneValues holds = value_of(condition);
      // What is the same for the whole warp says only how often the access runs.
      for (size_t lane = 0; holds.size() > 1 && lane < holds.size(); ++lane) {
        if (holds[lane] == 0) access.lanes &= ~(uint64_t{1} << lane);
      }
    }
    access.elements.resize(target.lanes);
    const std::vector<int64_t> shape = site.use.buffer->extents();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const LaneValues indices = value_of(site.use.indices[axis]);
      for (int lane = 0; lane < target.lanes; ++lane) {
        const int64_t index = indices.empty() ? -1 : ir::in_lane(indices, lane);
        if (index < 0 || index >= shape[axis]) {
          access.lanes &= ~(uint64_t{1} << lane);
        } else {
          access.elements[lane] = access.elements[lane] * shape[axis] + index;
        }
      }
    }
    access.banks = arch::bank_model(
        target, site.use.writes ? arch::SharedAccess::Write : arch::SharedAccess::Read, site.bytes);
    return access;
  }

 private:
  int64_t pick(uint64_t loop, int64_t count) const {
    constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;
    const uint64_t mixed = (number_ * 1024 + loop) * kGolden;
    return number_ == 0 ? 0 : static_cast<int64_t>(((mixed ^ mixed >> 32) * kGolden >> 32) % count);
  }

  LaneValues value_of(const Expr& e) {
    return ir::evaluate_in_lanes(e, [this](const Expr& leaf) { return guess(leaf); });
  }

  LaneValues guess(const Expr& leaf) {
    if (leaf->op == ir::Op::Load) {
      const auto is_uniform = [this](const Expr& index) { return value_of(index).size() == 1; };
      const bool is_private = leaf->buffer->space == ir::Space::Local;
      return !is_private && std::ranges::all_of(leaf->args, is_uniform) ? LaneValues{0} : LaneValues{};
    }
    if (leaf->op != ir::Op::Variable) return {};
    if (const auto found = known_.find(leaf->bits); found != known_.end()) return found->second;
    LaneValues value{std::clamp(kGuessedSize, leaf->bounds.min, leaf->bounds.max)};
    if (const auto let = sites_.values.find(leaf->bits); let != sites_.values.end())
      value = value_of(let->second);
    if (const auto loop = sites_.loops.find(leaf->bits); loop != sites_.loops.end())
      value = {pick(loop->second, std::clamp<int64_t>(leaf->bounds.max, 0, kGuessedSize) + 1)};
    return known_[leaf->bits] = value;
  }

  const uint64_t number_;
  const Sites& sites_;
  const Context& context_;
  uint64_t lanes_ = 0;
  std::map<uint64_t, LaneValues> known_;
};

bool is_regular(std::span<const int64_t> shape) {
  return std::ranges::all_of(shape.last(std::min<size_t>(shape.size(), 2)), is_power_of_two);
}

}  // namespace

std::vector<std::pair<ir::Buffer, TileTraffic>> sample_shared_accesses(const ir::Block& code,
                                                                       const Context& context) {
  const Sites sites(code, context);
  std::vector<Sample> samples;
  std::vector<std::pair<ir::Buffer, TileTraffic>> tiles;
  for (const Site& site : sites.all) {
    const ir::Buffer& tile = site.use.buffer;
    if (tile->stated || sites.pinned.contains(tile)) continue;
    auto found = std::ranges::find_if(tiles, [&](const auto& entry) { return entry.first == tile; });
    if (found == tiles.end()) found = tiles.insert(found, {tile, {{tile->extents(), bytes_of(tile->dtype)}}});
    auto& [problem, places] = found->second;
    problem.run_bytes = std::max(problem.run_bytes, site.bytes);
    for (int number = 0; number < (is_regular(problem.shape) ? kRegularSamples : kIrregularSamples);
         ++number) {
      if (number == std::ssize(samples)) samples.emplace_back(number, sites, context);
      layout::TileAccess access = samples[number].access_at(site);
      if (access.lanes == 0) continue;
      problem.accesses.push_back(std::move(access));
      places.push_back(site.where);
    }
  }
  return tiles;
}

layout::SwizzleProblem operand_reads(const ir::Buffer& tile, Context& context) {
  ir::Block loads;
  ir::walk(std::as_const(context.kernel.body), [&](const ir::Stmt& stmt) {
    // A gemm that reads the tile in place pins it.
    if (stmt.as<ir::Gemm>() != nullptr && ir::reads(ir::direct_uses(stmt), tile)) loads.push_back(stmt);
    const auto* copy = stmt.as<ir::Copy>();
    if (copy == nullptr || copy->source.buffer != tile || copy->target.buffer->space != ir::Space::Fragment)
      return;
    const auto operand = context.layouts.find(copy->target.buffer);
    ir::Parallel loop = copy_loop(*copy);
    if (operand == context.layouts.end() || !is_whole(copy->target) ||
        std::ssize(loop.variables) != operand->second.rank())
      return;
    loop.layout = operand->second;
    loop.offsets.assign(loop.variables.size(), ir::constant(0));
    append(loads, lower_parallel(loop, {}, stmt.where, context));
  });
  for (auto& [buffer, traffic] : sample_shared_accesses(loads, context)) {
    if (buffer != tile) continue;
    traffic.problem.run_bytes = static_cast<int>(context.aligned_run(tile)) * bytes_of(tile->dtype);
    return std::move(traffic.problem);
  }
  return {};
}

bool operands_need_solver(const ir::Buffer& tile, Context& context) {
  const Layout& present = context.layouts.at(tile);
  return solve_swizzle(operand_reads(tile, context), present).layout != present;
}

}  // namespace tilewright::passes
