// Teams are formed before the other passes, which treat each as a small block, and dissolved after them.
#include "passes/teams.h"

#include <algorithm>
#include <utility>

#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

using ir::SyncKind;
/// The first thread, and how many.
using Threads = std::pair<int, int>;

constexpr int kNamedBarriers = 16;
constexpr int kGranule = 8;
constexpr int kGroupThreads = 128;

bool any_in(const ir::Block& block, const std::function<bool(const ir::Stmt&)>& test) {
  bool found = false;
  ir::walk(block, [&](const ir::Stmt& stmt) { found = found || test(stmt); });
  return found;
}

bool schedules(const ir::Stmt& stmt) {
  if (const auto* marker = stmt.as<ir::Sync>())
    return marker->kind != SyncKind::BlockBarrier && marker->kind != SyncKind::WarpBarrier;
  if (const auto* gemm = stmt.as<ir::Gemm>()) return gemm->awaited_later;
  if (const auto* move = stmt.as<ir::Move>()) return move->asynchronous;
  return stmt.as<ir::Team>() != nullptr || stmt.as<ir::StartCopy>() != nullptr;
}

/// How many threads a named barrier waits for; 0 for any other statement.
int64_t named_threads(const ir::Stmt& stmt) {
  const auto* marker = stmt.as<ir::Sync>();
  const bool is_named =
      marker != nullptr && marker->kind == SyncKind::BlockBarrier && marker->value.defined();
  return is_named ? marker->value->bounds.min : 0;
}

class TeamFormer {
 public:
  explicit TeamFormer(Context& context) : context_(context) {}

  void form(ir::Block& block, Threads around) {
    ir::Block out;
    for (ir::Stmt& stmt : block) {
      if (auto* team = stmt.as<ir::Team>()) {
        add_team({team->first, team->threads}, std::move(team->body), around, stmt.where, out);
      } else if (const auto sides = sides_of(stmt, around)) {
        ir::If& branch = *stmt.as<ir::If>();
        add_team(sides->first, std::move(branch.then_body), around, stmt.where, out);
        add_team(sides->second, std::move(branch.else_body), around, stmt.where, out);
      } else {
        // Within a team, the plain barrier would be the team's own.
        if (around.second == context_.threads && named_threads(stmt) == context_.threads)
          stmt.node = ir::Sync{SyncKind::BlockBarrier};
        claim_fragments(stmt, around);
        ir::visit_fields(stmt, {.block = [&](ir::Block& body) { form(body, around); }});
        out.push_back(std::move(stmt));
      }
    }
    block = std::move(out);
  }

 private:
  /// The threads in which `condition` is `wanted`, if that depends on nothing else and they are adjacent
  /// warps.
  std::optional<Threads> threads_where(const Expr& condition, bool wanted, Threads around) const {
    Threads found{0, 0};
    for (int thread = around.first; thread < around.first + around.second; ++thread) {
      const auto holds =
          ir::as_integer(ir::substitute(condition, {{context_.kernel.thread_index, ir::constant(thread)}}));
      if (!holds) return std::nullopt;
      if ((*holds != 0) != wanted) continue;
      if (found.second == 0) found.first = thread;
      if (found.first + found.second++ != thread) return std::nullopt;
    }
    return is_whole_warps(found) ? std::optional(found) : std::nullopt;
  }

  bool is_whole_warps(Threads team) const {
    const int lanes = context_.target.lanes;
    return team.first % lanes == 0 && team.second % lanes == 0 && context_.threads % lanes == 0;
  }

  /// Whether the branch holds a named barrier that threads elsewhere must reach, so that no barrier for the
  /// whole block may come between them.
  bool waits_for_others(const ir::If& branch, Threads around) const {
    if (!branch.else_body.empty() || !any_in(branch.then_body, named_threads)) return false;
    const std::optional<Threads> taken = threads_where(branch.condition, true, around);
    return taken && any_in(branch.then_body,
                           [&](const ir::Stmt& inner) { return named_threads(inner) > taken->second; });
  }

  std::optional<std::pair<Threads, Threads>> sides_of(const ir::Stmt& stmt, Threads around) const {
    const auto* branch = stmt.as<ir::If>();
    if (branch == nullptr || !ir::uses(branch->condition, context_.kernel.thread_index)) return std::nullopt;
    if (!is_collective(stmt) && !any_in({stmt}, schedules) && !waits_for_others(*branch, around))
      return std::nullopt;
    const auto taken = threads_where(branch->condition, true, around);
    const auto others =
        branch->else_body.empty() ? Threads{} : threads_where(branch->condition, false, around);
    return taken && others ? std::optional(std::pair(*taken, *others)) : std::nullopt;
  }

  void add_team(Threads team, ir::Block body, Threads around, SourceLocation where, ir::Block& out) {
    const int first = std::max(team.first, around.first);
    team = {first, std::min(team.first + team.second, around.first + around.second) - first};
    if (team.second <= 0 || body.empty()) return;
    if (!is_whole_warps(team))
      fail_at<CompileError>(where, "warp groups need a block of whole warps, not {} threads",
                            context_.threads);
    form(body, team);
    const bool only_splits =
        std::ranges::all_of(body, [](const ir::Stmt& s) { return s.as<ir::Team>() != nullptr; });
    if (team == around || only_splits) return append(out, std::move(body));
    context_.team_warps.try_emplace(team,
                                    ir::index_variable("team_warp", team.second / context_.target.lanes));
    out.push_back({ir::Team{team.first, team.second, std::move(body)}, where});
  }

  void claim_fragments(const ir::Stmt& stmt, Threads team) {
    for (const ir::Use& use : ir::direct_uses(stmt)) {
      if (use.buffer->space != ir::Space::Fragment) continue;
      const auto [owner, line] = owners_.try_emplace(use.buffer, team, stmt.where.line).first->second;
      if (owner == team) continue;
      fail_at<CompileError>(
          stmt.where,
          "threads {} to {} use the fragment '{}' here, but it is in the registers of threads "
          "{} to {} (line {}); pass it through a shared tile",
          team.first, team.first + team.second - 1, use.buffer->name, owner.first,
          owner.first + owner.second - 1, line);
    }
  }

  Context& context_;
  /// Each fragment's threads, and the line that first used it.
  std::map<ir::Buffer, std::pair<Threads, int>> owners_;
};

class TeamDissolver {
 public:
  explicit TeamDissolver(Context& context) : context_(context) {
    ir::walk(std::as_const(context.kernel.body), [&](const ir::Stmt& stmt) {
      const auto* marker = stmt.as<ir::Sync>();
      if (marker != nullptr && marker->kind == SyncKind::BlockBarrier) taken_.insert(marker->count);
    });
  }

  /// Adjacent teams with no thread in common become one chain of branches, so that the vendor's compiler sees
  /// that their registers are never live together.
  void dissolve(ir::Stmt stmt, ir::Block& out) {
    auto* team = stmt.as<ir::Team>();
    if (team == nullptr) {
      out.push_back(std::move(stmt));
      return;
    }
    const int lanes = context_.target.lanes;
    const Threads threads{team->first, team->threads};
    const Expr own_warp = context_.warp - team->first / lanes;
    const Expr inside = own_warp >= 0 && own_warp < team->threads / lanes;
    team->body.insert(team->body.begin(), {ir::Let{context_.team_warps.at(threads), own_warp}});
    name_barriers(team->body, threads);
    ir::Block* place = &out;
    while (!place->empty() && excludes(place->back(), threads))
      place = &place->back().as<ir::If>()->else_body;
    if (place != &out && !place->empty()) place = &out;
    conditions_.emplace_back(inside, threads);
    place->push_back({ir::If{inside, std::move(team->body)}, stmt.where});
  }

 private:
  bool excludes(const ir::Stmt& stmt, Threads threads) const {
    const auto* branch = stmt.as<ir::If>();
    return branch != nullptr && std::ranges::any_of(conditions_, [&](const auto& known) {
             const auto& [first, count] = known.second;
             return ir::same(known.first, branch->condition) &&
                    (first + count <= threads.first || threads.first + threads.second <= first);
           });
  }

  void name_barriers(ir::Block& body, Threads threads) {
    ir::walk(body, [&](ir::Stmt& stmt) {
      auto* marker = stmt.as<ir::Sync>();
      if (marker == nullptr || marker->kind != SyncKind::BlockBarrier || marker->value.defined()) return;
      if (threads.second == context_.target.lanes) {
        marker->kind = SyncKind::WarpBarrier;
      } else {
        *marker = {marker->kind, barrier_for(threads, stmt.where), {}, ir::constant(threads.second)};
      }
    });
  }

  int64_t barrier_for(Threads threads, SourceLocation where) {
    int64_t& number = numbers_[threads];
    for (int64_t next = kNamedBarriers - 1; number == 0 && next > 0; --next) {
      if (taken_.insert(next).second) number = next;
    }
    if (number != 0 && context_.target.has(arch::Feature::NamedBarriers)) return number;
    fail_at<CompileError>(where,
                          "threads {} to {} need a barrier of their own here, and {} has none to spare; "
                          "let the whole block run this line",
                          threads.first, threads.first + threads.second - 1, context_.target.name);
  }

  Context& context_;
  std::set<int64_t> taken_;
  std::map<Threads, int64_t> numbers_;
  std::vector<std::pair<Expr, Threads>> conditions_;
};

}  // namespace

TeamScope::TeamScope(Context& context, const ir::Stmt& stmt)
    : context_(context),
      first_thread_(context.first_thread),
      threads_(context.threads),
      warp_(context.warp),
      thread_(context.thread) {
  const auto* team = stmt.as<ir::Team>();
  if (team == nullptr) return;
  context.first_thread = team->first;
  context.threads = team->threads;
  context.warp = context.team_warps.at({team->first, team->threads});
  context.thread = context.warp * context.target.lanes + context.lane;
}

TeamScope::~TeamScope() {
  context_.first_thread = first_thread_;
  context_.threads = threads_;
  context_.warp = warp_;
  context_.thread = thread_;
}

void transform_in_teams(Context& context, ir::Block& block,
                        const std::function<void(ir::Stmt&&, ir::Block&)>& rule) {
  ir::Block out;
  for (ir::Stmt& stmt : block) {
    ir::visit_fields(stmt, {.block = [&](ir::Block& body) {
                       const TeamScope scope(context, stmt);
                       transform_in_teams(context, body, rule);
                     }});
    rule(std::move(stmt), out);
  }
  block = std::move(out);
}

void walk_in_teams(Context& context, const ir::Block& block,
                   const std::function<void(const ir::Stmt&)>& visit) {
  for (const ir::Stmt& stmt : block) {
    visit(stmt);
    const TeamScope scope(context, stmt);
    ir::for_each_block(stmt, [&](const ir::Block& body) { walk_in_teams(context, body, visit); });
  }
}

int registers_each(int threads, const arch::Target& target) {
  const int64_t rounded = round_up(threads, int64_t{target.simds} * target.lanes);
  return static_cast<int>(target.registers_per_multiprocessor / rounded / kGranule * kGranule);
}

int producer_registers(int consumers) { return consumers <= 2 * kGroupThreads ? 40 : 32; }

int consumer_registers(int consumers, const arch::Target& target) {
  const int even = registers_each(consumers + kGroupThreads, target);
  const int gain = (even - producer_registers(consumers)) * kGroupThreads / consumers / kGranule * kGranule;
  return std::min(even + gain, target.registers_per_thread);
}

void form_teams(Context& context) {
  ir::Block& body = context.kernel.body;
  TeamFormer(context).form(body, {0, context.threads});
  context.hand_scheduled = any_in(body, schedules);
  if (!context.hand_scheduled) return;
  ir::walk(body, [&](ir::Stmt& stmt) {
    auto* loop = stmt.as<ir::For>();
    if (loop != nullptr && std::exchange(loop->stages, 0) > 1)
      context.remark(stmt.where, "this loop runs in order, since the kernel has a schedule of its own");
  });
}

void dissolve_teams(Context& context) {
  if (context.team_warps.empty()) return;
  TeamDissolver dissolver(context);
  ir::transform(context.kernel.body,
                [&](ir::Stmt&& stmt, ir::Block& out) { dissolver.dissolve(std::move(stmt), out); });
}

}  // namespace tilewright::passes
