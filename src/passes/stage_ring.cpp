#include "passes/stage_ring.h"

#include <algorithm>

#include "passes/gathers.h"
#include "passes/shared_loop.h"
#include "passes/statements.h"
#include "passes/tensor_loads.h"

namespace tilewright::passes {
namespace {

using ir::SyncKind;

constexpr std::string_view kReleaseLabel = "release a stage";

struct Group {
  size_t first_reader;
  size_t last_reader;
  ir::Buffer full;
  ir::Buffer empty;
  Expr bytes = 0;
  bool multicast = false;
  bool is_read_by_threads = false;
  ir::Block loads;
  std::vector<ir::Copy> gathered;
};

class RingBuilder {
 public:
  RingBuilder(ir::For& loop, SourceLocation where, Context& context)
      : loop_(loop),
        where_(where),
        context_(context),
        next_stage_(make_local("next_stage", DType::Int32, 1)),
        next_phase_(make_local("next_phase", DType::Int32, 1)),
        stage_(ir::index_variable("stage", loop.stages)),
        phase_(ir::index_variable("phase", 2)) {}

  void add(const Prefetch& prefetch, LoadManner manner) {
    const ir::Buffer& tile = prefetch.copy.target.buffer;
    const ir::Buffer staged = context_.add_stages(tile, loop_.stages);
    context_.lifetimes[staged] = Lifetime::FromStart;
    if (!prefetch.precedes_all_stores) note_prefetched(prefetch.copy.source, context_);
    Group& group = group_for(prefetch);
    ir::Region stage = whole(staged);
    stage.origin.front() = stage_;
    stage.extents.front() = 1;
    if (prefetch.gathered) {
      group.gathered.push_back({prefetch.copy.source, stage});
    } else {
      manner.part = loaded_part(prefetch.copy, loop_, context_);
      group.bytes = group.bytes + bytes_in(manner.part, tile);
      ragged_.emplace_back(staged, manner.part);
      group.multicast = group.multicast || manner.sharers.blocks > 1;
      ir::walk(loop_.body,
               [&](const ir::Stmt& stmt) { group.is_read_by_threads |= reads_into_registers(stmt, tile); });
      group.loads.push_back(step(
          "tile load", tensor_loads({prefetch.copy.source, stage}, {group.full, {stage_}}, manner, context_),
          loop_.body[prefetch.position].where));
    }
    positions_.push_back(prefetch.position);
    staged_.push_back(staged);
    use_stage(loop_.body, tile, staged, stage_);
  }

  StageRing finish() {
    set_up();
    await_last_releases();
    StageRing ring{producer_body(), clear_beyond_edges(ragged_, loop_, coming_stage(), where_, context_), {}};
    ir::Gemm* running = overlappable_gemm();
    ir::Block body = read_position();
    for (size_t i = 0; i < loop_.body.size(); ++i) {
      if (std::ranges::count(positions_, i) != 0) continue;
      for (const Group& group : groups_) {
        if (group.first_reader == i)
          body.push_back(sync(SyncKind::BarrierWait, 0, {group.full, {stage_}}, phase_));
      }
      if (running != nullptr) running->plan.left_running = true;
      body.push_back(loop_.body[i]);
      for (const Group& group : groups_) {
        if (group.last_reader == i && running == nullptr) body.push_back(release(group, stage_, true));
      }
    }
    if (running != nullptr) {
      // This iteration's instructions stay in flight, so it is the previous stage that is free.
      body.push_back(sync(SyncKind::MmaWait, 1));
      append_if(body, loop_.variable > 0, {release(groups_[0], previous(stage_), false)});
      ring.after_loop = {sync(SyncKind::MmaWait, 0),
                         sync(SyncKind::PinRegisters, 0, {running->c.buffer, running->c.origin})};
      append_if(ring.after_loop, loop_.extent > 0, {release(groups_[0], previous(coming_stage()), false)});
    }
    append(body, advance());
    loop_.body = std::move(body);
    return ring;
  }

 private:
  /// From the earlier statement of the loop up to, but not including, the later.
  bool has_gemm_between(size_t one, size_t other) const {
    bool found = false;
    ir::walk(ir::Block(loop_.body.begin() + static_cast<ptrdiff_t>(std::min(one, other)),
                       loop_.body.begin() + static_cast<ptrdiff_t>(std::max(one, other))),
             [&](const ir::Stmt& stmt) { found = found || stmt.as<ir::Gemm>() != nullptr; });
    return found;
  }

  /// Tiles have barriers apart only if a product can run between their waits. In a short ring, an
  /// earlier release is worth them too.
  Group& group_for(const Prefetch& prefetch) {
    for (Group& group : groups_) {
      if (has_gemm_between(group.first_reader, prefetch.first_reader) ||
          (loop_.stages <= 2 && has_gemm_between(group.last_reader, prefetch.last_reader)))
        continue;
      group.first_reader = std::min(group.first_reader, prefetch.first_reader);
      group.last_reader = std::max(group.last_reader, prefetch.last_reader);
      return group;
    }
    // A vector is not worth barriers of its own, if holding a tile a few statements longer will do.
    constexpr size_t kNear = 4;
    for (Group& group : groups_) {
      if (!prefetch.gathered || prefetch.first_reader + kNear < group.first_reader ||
          prefetch.last_reader > group.last_reader + kNear)
        continue;
      group.first_reader = std::min(group.first_reader, prefetch.first_reader);
      group.last_reader = std::max(group.last_reader, prefetch.last_reader);
      return group;
    }
    return groups_.emplace_back(
        Group{prefetch.first_reader, prefetch.last_reader, barriers("full"), barriers("empty")});
  }

  ir::Buffer barriers(std::string name) {
    ir::Buffer buffer = context_.add_shared(
        std::move(name), DType::UInt64, std::array<int64_t, 1>{loop_.stages}, Lifetime::Throughout, where_);
    context_.self_ordered.insert(buffer);
    return buffer;
  }

  int blocks_sharing(const Group& group) const { return group.multicast ? tiles_to_a_cluster(context_) : 1; }

  void set_up() {
    const int warps = context_.threads / context_.target.lanes;
    for (const Group& group : groups_) {
      const int fillers =
          (group.loads.empty() ? 0 : 1) + (group.gathered.empty() ? 0 : kGatherWarps * context_.target.lanes);
      append(context_.barrier_setup, repeated("stage", loop_.stages, [&](const Expr& stage) -> ir::Block {
               return {sync(SyncKind::BarrierInit, fillers, {group.full, {stage}}),
                       sync(SyncKind::BarrierInit, int64_t{warps} * blocks_sharing(group),
                            {group.empty, {stage}})};
             }));
    }
    context_.thread_setup.push_back({ir::Store{{next_stage_, {0}}, ir::constant(0)}});
    if (!counts_on()) context_.thread_setup.push_back({ir::Store{{next_phase_, {0}}, ir::constant(0)}});
  }

  /// An arrival at a block that has exited is a fault, and a relaxed cluster barrier can overtake one.
  void await_last_releases() {
    if (std::ranges::none_of(groups_, &Group::multicast)) return;
    ir::Block body = read_position();
    for (const Group& group : groups_) {
      if (group.multicast) body.push_back(await_release(group));
    }
    append(body, advance());
    context_.producer_teardown.push_back(
        step("outlive the other blocks' releases",
             repeated(
                 "lap", loop_.stages, [&](const Expr&) { return body; }, /*unrolled=*/false),
             where_));
  }

  ir::Stmt await_release(const Group& group) const {
    return sync(SyncKind::BarrierWait, 0, {group.empty, {stage_}}, phase_ ^ 1);
  }

  /// Whether `next_stage_` counts on without end, and holds the phase in the bit above the stage's. ptxas
  /// keeps such a count in the uniform registers from which wgmma takes its descriptors.
  bool counts_on() const { return is_power_of_two(loop_.stages); }

  Expr coming_stage() const {
    const Expr count = ir::load(next_stage_, {0});
    return counts_on() ? count % loop_.stages : count;
  }

  ir::Block read_position() const {
    const Expr phase =
        counts_on() ? ir::load(next_stage_, {0}) / loop_.stages % 2 : ir::load(next_phase_, {0});
    return {{ir::Let{stage_, coming_stage()}}, {ir::Let{phase_, phase}}};
  }

  ir::Block advance() const {
    if (counts_on()) return {{ir::Store{{next_stage_, {0}}, ir::load(next_stage_, {0}) + 1}}};
    const Expr wraps = stage_ == loop_.stages - 1;
    return {{ir::Store{{next_stage_, {0}}, if_then_else(wraps, 0, stage_ + 1)}},
            {ir::Store{{next_phase_, {0}}, if_then_else(wraps, phase_ ^ 1, phase_)}}};
  }

  Expr previous(const Expr& stage) const { return if_then_else(stage == 0, loop_.stages - 1, stage - 1); }

  /// The stage is a Let here: a shared layout would otherwise reduce it modulo the stage count.
  ir::Stmt release(const Group& group, const Expr& stage, bool converges) const {
    const Expr freed = ir::index_variable("freed", loop_.stages);
    ir::Block body{{ir::Let{freed, stage}}};
    if (group.is_read_by_threads) body.push_back(sync(SyncKind::AsyncFence));
    if (converges) body.push_back(sync(SyncKind::WarpBarrier));
    const Expr own = ir::hardware_index(ir::Op::ClusterRank, context_.kernel.cluster);
    const Expr rank = group.multicast ? own - own % blocks_sharing(group) + context_.lane : Expr();
    append_if(body, context_.lane < blocks_sharing(group),
              {sync(SyncKind::BarrierArrive, 0, {group.empty, {freed}}, rank)});
    return step(std::string(kReleaseLabel), std::move(body), where_);
  }

  ir::Block producer_body() {
    std::ranges::stable_sort(groups_, {}, &Group::first_reader);
    ir::Block body = read_position();
    for (const Group& group : groups_) {
      const ir::Stmt wait = await_release(group);
      if (!group.gathered.empty())
        body.push_back(gather(group.gathered, wait, {group.full, {stage_}}, where_, context_));
      if (group.loads.empty()) continue;
      body.push_back(wait);
      body.push_back(sync(SyncKind::BarrierExpect, 0, {group.full, {stage_}}, group.bytes));
      append(body, group.loads);
    }
    append(body, advance());
    return body;
  }

  /// The loop's one remaining statement, if it is an asynchronous gemm that reads only this ring.
  ir::Gemm* overlappable_gemm() {
    if (loop_.stages < 2 || loop_.body.size() != positions_.size() + 1) return nullptr;
    auto* gemm = loop_.body[groups_[0].first_reader].as<ir::Gemm>();
    if (gemm == nullptr || !gemm->plan.instruction->asynchronous) return nullptr;
    const auto in_ring = [&](const ir::Region& operand) {
      return std::ranges::count(staged_, operand.buffer) != 0;
    };
    return in_ring(gemm->a) && in_ring(gemm->b) ? gemm : nullptr;
  }

  ir::For& loop_;
  SourceLocation where_;
  Context& context_;
  ir::Buffer next_stage_;
  ir::Buffer next_phase_;
  Expr stage_;
  Expr phase_;
  std::vector<Group> groups_;
  std::vector<size_t> positions_;
  std::vector<ir::Buffer> staged_;
  RaggedTiles ragged_;
};

}  // namespace

bool releases_a_stage(const ir::Stmt& stmt) {
  return stmt.as<ir::Step>() != nullptr && stmt.as<ir::Step>()->label == kReleaseLabel;
}

bool spares_last_product(const ir::Stmt& stmt) {
  const auto* marker = stmt.as<ir::Sync>();
  return marker != nullptr && marker->kind == SyncKind::MmaWait && marker->count == 1;
}

bool keeps_a_product_running(const ir::Stmt& stmt) {
  const auto* loop = stmt.as<ir::For>();
  if (loop == nullptr || loop->stages < 2) return false;
  const auto wait = std::ranges::find_if(loop->body, spares_last_product);
  if (loop->body.end() - wait < 2 || wait[1].as<ir::If>() == nullptr) return false;
  return std::ranges::any_of(wait[1].as<ir::If>()->then_body, releases_a_stage);
}

StageRing build_stage_ring(ir::For& loop, const std::vector<Prefetch>& prefetches,
                           const std::vector<LoadManner>& manners, SourceLocation where, Context& context) {
  RingBuilder builder(loop, where, context);
  for (const bool gathered : {false, true}) {
    for (size_t i = 0; i < prefetches.size(); ++i) {
      if (prefetches[i].gathered == gathered) builder.add(prefetches[i], manners[i]);
    }
  }
  return builder.finish();
}

}  // namespace tilewright::passes
