#include <algorithm>

#include "passes/clusters.h"
#include "passes/gathers.h"
#include "passes/passes.h"
#include "passes/shared_accesses.h"
#include "passes/shared_loop.h"
#include "passes/stage_ring.h"
#include "passes/statements.h"
#include "passes/tensor_loads.h"
#include "passes/warm_cache.h"

namespace tilewright::passes {
namespace {

class Specializer {
 public:
  explicit Specializer(Context& context)
      : context_(context), kernel_uses_(ir::uses_in(context.kernel.body)) {}

  void run() {
    find_rings(context_.kernel.body, {});
    if (rings_.empty()) return;
    for (const Expr& e : control_) note_prefetched(e, context_);
    choose_cluster(ring_copies(), control_, context_);
    // Blocks with unequal work are better handed out by the hardware.
    const bool even_work =
        std::ranges::none_of(control_, [&](const Expr& e) { return uses_any(e, blocks()); });
    // A split loop's sums need the stages' memory.
    const bool pays =
        context_.budget.persistent && !context_.shared_loop &&
        (context_.options.schedule.ping_pong == true || (even_work && has_many_waves(context_)));
    context_.kernel.persistent |= context_.options.schedule.persistent.value_or(pays);
    warm_first_ring();
    const ir::Block single_loads = hand_over_single_loads(Side::BeforeRings);
    ir::Block late_loads = hand_over_single_loads(Side::AfterRings);
    context_.producer = split(context_.kernel.body, false);
    context_.producer.insert(context_.producer.begin(), single_loads.begin(), single_loads.end());
    append(context_.producer, std::move(late_loads));
  }

 private:
  enum class Side { BeforeRings, AfterRings };

  const std::vector<Expr>& blocks() const { return context_.kernel.block_indices; }

  /// `e` in terms that the producer can evaluate by itself, or nothing.
  Expr for_producer(const Expr& e) const {
    const Expr inlined = ir::substitute(e, lets_);
    const bool needs_consumers = ir::contains(inlined, [&](const Expr& part) {
      if (part->op == ir::Op::Load)
        return part->buffer->space != ir::Space::Global || ir::writes(kernel_uses_, part->buffer);
      return part->op == ir::Op::Variable &&
             (opaque_.contains(part->bits) || part->bits == context_.kernel.thread_index->bits);
    });
    return needs_consumers ? Expr() : inlined;
  }

  /// `control` holds the conditions and extents around the block, as the producer would evaluate them.
  void find_rings(const ir::Block& block, const std::vector<Expr>& control) {
    for (const ir::Stmt& stmt : block) {
      if (const auto* let = stmt.as<ir::Let>()) {
        const Expr value = for_producer(let->value);
        if (value.defined() && value->size <= kMaxInlinedSize) {
          lets_.emplace_back(let->variable, value);
        } else {
          opaque_.insert(let->variable->bits);
        }
      }
      const auto* loop = stmt.as<ir::For>();
      const auto* branch = stmt.as<ir::If>();
      if (loop == nullptr && branch == nullptr) continue;
      std::vector<Expr> inner = control;
      inner.push_back(for_producer(loop != nullptr ? loop->extent : branch->condition));
      const size_t known = rings_.size();
      ir::for_each_block(stmt, [&](const ir::Block& body) { find_rings(body, inner); });
      if (loop != nullptr && loop->stages > 0 && rings_.size() == known) consider(*loop, inner);
    }
  }

  void consider(const ir::For& loop, const std::vector<Expr>& control) {
    std::vector<Prefetch> chosen;
    std::vector<Prefetch> prefetches = find_prefetches(loop, context_);
    // The consumers must then copy and meet in every iteration, and a producer would only take their
    // registers.
    const bool needs_solver = context_.options.schedule.warp_specialize != true &&
                              std::ranges::any_of(prefetches, [&](const Prefetch& prefetch) {
                                return operands_need_solver(prefetch.copy.target.buffer, context_);
                              });
    const bool has_tensor_load =
        !needs_solver && std::ranges::any_of(prefetches, [&](const Prefetch& prefetch) {
          return tensor_load_obstacle(prefetch.copy, context_).empty();
        });
    for (Prefetch& prefetch : prefetches) {
      std::string obstacle = tensor_load_obstacle(prefetch.copy, context_);
      prefetch.gathered = !obstacle.empty() && has_tensor_load && is_gatherable(prefetch.copy);
      if (prefetch.gathered) obstacle.clear();
      if (obstacle.empty() && needs_solver) obstacle = "a gemm would read TMA's swizzle with bank conflicts";
      std::vector<Expr>& origin = prefetch.copy.source.origin;
      for (Expr& index : origin) index = for_producer(index);
      if (!std::ranges::all_of(origin, &Expr::defined) || !std::ranges::all_of(control, &Expr::defined)) {
        obstacle = "its origin, or whether it runs, depends on what the block computes";
      }
      if (obstacle.empty()) {
        chosen.push_back(std::move(prefetch));
      } else {
        context_.remark(loop.body[prefetch.position].where,
                        fmt::format("the copy into '{}' uses narrower loads than TMA's: {}",
                                    prefetch.copy.target.buffer->name, obstacle));
      }
    }
    if (chosen.empty()) return;
    rings_.emplace(loop.variable->bits, std::move(chosen));
    control_.insert(control_.end(), control.begin(), control.end());
  }

  /// A tile that the block loads once is a ring around its whole body. The load then overlaps
  /// the loop's first ones, and in a persistent kernel the last tile's end. Returns the producer's share.
  /// A load that follows the loops must not hold up theirs while it waits for the last tile's epilogue.
  ir::Block hand_over_single_loads(Side side) {
    if (context_.budget.staging_buffers == 0) return {};
    ir::Block& body = context_.kernel.body;
    body = {
        {ir::For{ir::variable("once", DType::Int32, {0, 1}), ir::constant(1), std::move(body), false, 1}}};
    ir::For& once = *body.front().as<ir::For>();
    // The program did not ask for this, so what stands in its way deserves no remark.
    const std::vector<std::string> remarks = context_.function.remarks;
    std::vector<Prefetch> chosen = find_prefetches(once, context_);
    context_.function.remarks = remarks;
    std::erase_if(chosen, [&](Prefetch& prefetch) {
      if (side_of(prefetch.position, once.body) != side) return true;
      for (Expr& index : prefetch.copy.source.origin) index = for_producer(index);
      const ir::Block before(once.body.begin(),
                             once.body.begin() + static_cast<ptrdiff_t>(prefetch.first_reader));
      prefetch.precedes_all_stores = std::ranges::none_of(ir::uses_in(before), [](const ir::Use& use) {
        return use.writes && use.buffer->space == ir::Space::Global;
      });
      if (!prefetch.precedes_all_stores || !std::ranges::all_of(prefetch.copy.source.origin, &Expr::defined))
        return true;
      prefetch.gathered = !tensor_load_obstacle(prefetch.copy, context_).empty();
      return prefetch.gathered && !is_gatherable(prefetch.copy);
    });
    if (context_.kernel.persistent && has_room_for_another(chosen)) once.stages = 2;
    ir::Block loads;
    if (!chosen.empty())
      loads = build_stage_ring(once, chosen, std::vector<LoadManner>(chosen.size()), context_.kernel.where,
                               context_)
                  .producer_body;
    body = ir::Block(std::move(once.body));
    return loads;
  }

  bool is_gatherable(const ir::Copy& copy) const {
    return copy.target.buffer->rank() == 1 && !copy.target.buffer->stated &&
           can_gather(copy.source, context_);
  }

  Side side_of(size_t position, const ir::Block& body) const {
    bool ring_follows = false;
    ir::walk(ir::Block(body.begin() + static_cast<ptrdiff_t>(position), body.end()),
             [&](const ir::Stmt& stmt) {
               ring_follows |=
                   stmt.as<ir::For>() != nullptr && rings_.contains(stmt.as<ir::For>()->variable->bits);
             });
    return ring_follows ? Side::BeforeRings : Side::AfterRings;
  }

  /// A second stage lets the producer start on the next tile while the consumers still use this one's.
  bool has_room_for_another(const std::vector<Prefetch>& single_loads) const {
    constexpr int64_t kStagingBytesPerWarp = 4096;
    constexpr int64_t kBarrierBytes = 1024;
    std::map<ir::Buffer, int64_t> copies;
    for (const ir::Use& use : kernel_uses_) {
      if (use.buffer->space == ir::Space::Shared) copies[use.buffer] = 1;
    }
    for (const Prefetch& prefetch : single_loads) copies[prefetch.copy.target.buffer] = 2;
    ir::walk(context_.kernel.body, [&](const ir::Stmt& stmt) {
      const auto* loop = stmt.as<ir::For>();
      if (loop == nullptr || !rings_.contains(loop->variable->bits)) return;
      for (const Prefetch& prefetch : rings_.at(loop->variable->bits))
        copies[prefetch.copy.target.buffer] = loop->stages;
    });
    int64_t bytes = context_.threads / context_.target.lanes * kStagingBytesPerWarp + kBarrierBytes;
    for (const auto& [tile, count] : copies) bytes += count * tile->elements() * bytes_of(tile->dtype);
    // Lowering tries a smaller budget if this leaves out something that a later pass adds.
    return context_.budget.staging_buffers > 1 && bytes <= context_.target.shared_bytes_per_block;
  }

  std::vector<ir::Copy> ring_copies() const {
    std::vector<ir::Copy> copies;
    for (const auto& [loop, prefetches] : rings_) {
      for (const Prefetch& prefetch : prefetches) {
        if (!prefetch.gathered) copies.push_back(prefetch.copy);
      }
    }
    return copies;
  }

  void warm_first_ring() {
    for (const ir::Stmt& stmt : context_.kernel.body) {
      const auto* loop = stmt.as<ir::For>();
      if (loop == nullptr || !rings_.contains(loop->variable->bits)) continue;
      std::vector<ir::Copy> copies;
      std::ranges::transform(rings_.at(loop->variable->bits), std::back_inserter(copies), &Prefetch::copy);
      context_.warm_up = warm_cache(copies, loop->variable, for_producer(loop->extent), context_);
      return;
    }
  }

  /// Rewrites the consumers' block, and returns the producer's share of it.
  ir::Block split(ir::Block& block, bool repeats) {
    ir::Block producer;
    ir::Block consumers;
    for (ir::Stmt& stmt : block) {
      ir::Block after;
      if (auto* loop = stmt.as<ir::For>()) {
        ir::Block body = split(loop->body, true);
        if (const auto found = rings_.find(loop->variable->bits); found != rings_.end()) {
          std::vector<LoadManner> manners;
          for (const Prefetch& prefetch : found->second) {
            manners.push_back(
                {.sharers = sharers_of(prefetch.copy, context_),
                 .streamed = repeats ? Expr() : is_streamed(prefetch.copy, loop->variable, context_),
                 .iteration = loop->variable});
          }
          StageRing ring = build_stage_ring(*loop, found->second, manners, stmt.where, context_);
          body = std::move(ring.producer_body);
          append(consumers, std::move(ring.before_loop));
          after = std::move(ring.after_loop);
        }
        if (!body.empty())
          producer.push_back(
              {ir::For{loop->variable, for_producer(loop->extent), std::move(body)}, stmt.where});
      } else if (auto* branch = stmt.as<ir::If>()) {
        ir::If copy{{}, split(branch->then_body, repeats), split(branch->else_body, repeats)};
        copy.condition = for_producer(branch->condition);
        if (!copy.then_body.empty() || !copy.else_body.empty())
          producer.push_back({std::move(copy), stmt.where});
      }
      consumers.push_back(std::move(stmt));
      append(consumers, std::move(after));
    }
    block = std::move(consumers);
    return producer;
  }

  Context& context_;
  std::vector<ir::Use> kernel_uses_;
  /// The Lets that the producer can evaluate, and the variables of those that it cannot.
  ir::Substitution lets_;
  std::set<uint64_t> opaque_;
  /// By loop variable.
  std::map<uint64_t, std::vector<Prefetch>> rings_;
  /// Everything that decides how often the producer's copies run.
  std::vector<Expr> control_;
};

}  // namespace

void specialize_warps(Context& context) {
  const Schedule& asked = context.options.schedule;
  const int lanes = context.target.lanes;
  const bool has_room = context.threads % lanes == 0 && context.threads + lanes <= context.target.max_threads;
  if (context.target.has(arch::Feature::TensorCopy) && has_room && asked.warp_specialize != false) {
    Specializer(context).run();
  }
  context.kernel.persistent = asked.persistent.value_or(context.kernel.persistent);
  if (asked.warp_specialize == true && context.producer.empty()) {
    context.remark(context.kernel.where,
                   "warp_specialize is not honoured: no pipelined copy can use TMA on this target");
  }
  if (asked.cluster.value_or(1) * blocks_to_a_tile(context) > kLargestCluster) {
    context.remark(
        context.kernel.where,
        fmt::format("cluster is not honoured: with split_k it makes more than {} blocks", kLargestCluster));
  } else if (asked.cluster > tiles_to_a_cluster(context)) {
    context.remark(context.kernel.where,
                   "cluster is not honoured: it needs a TMA copy that blocks with equal trip counts share");
  }
}

}  // namespace tilewright::passes
