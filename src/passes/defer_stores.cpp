// Every block of a wave finishes its tile at about the same time, and the cache cannot take all their results
// at once. So a persistent block holds its finished results in registers, and stores them box by box during
// the next tile's loop.
#include <algorithm>

#include "arch/occupancy.h"
#include "passes/passes.h"
#include "passes/stage_ring.h"
#include "passes/statements.h"
#include "passes/teams.h"

namespace tilewright::passes {
namespace {

constexpr int kWorkingRegisters = 32;
constexpr int kWordsPerIteration = 8;

bool stores_a_box(const ir::Stmt& stmt) {
  bool found = false;
  ir::walk(ir::Block{stmt}, [&](const ir::Stmt& inner) {
    found = found || (inner.as<ir::TensorCopy>() != nullptr && inner.as<ir::TensorCopy>()->store);
  });
  return found;
}

bool waits_for_stores(const ir::Stmt& stmt) {
  const auto* branch = stmt.as<ir::If>();
  if (branch == nullptr || branch->then_body.size() != 1) return false;
  const auto* marker = branch->then_body.front().as<ir::Sync>();
  return marker != nullptr && marker->kind == ir::SyncKind::StoreWait;
}

bool has_room_for_two_blocks(int64_t registers, const Context& context) {
  const arch::BlockNeeds needs{context.threads + context.target.lanes, static_cast<int>(registers),
                               context.kernel.shared_bytes};
  return arch::occupancy_of(needs, context.target).value_or(arch::Occupancy{}).blocks > 1;
}

/// The Steps with staged stores among these statements and their branches.
void find_staged_steps(std::span<ir::Stmt> statements, std::vector<ir::Stmt*>& found) {
  for (ir::Stmt& stmt : statements) {
    if (auto* branch = stmt.as<ir::If>()) {
      find_staged_steps(branch->then_body, found);
      find_staged_steps(branch->else_body, found);
    } else if (auto* outer = stmt.as<ir::Step>(); outer != nullptr && stores_a_box(stmt)) {
      // What follows a shared loop may be one Step around the others.
      const size_t known = found.size();
      find_staged_steps(outer->body, found);
      if (found.size() == known) found.push_back(&stmt);
    }
  }
}

/// Splits an epilogue's loop over boxes, each of which is computed into one array and then stored from it.
class Deferral {
 public:
  /// Nothing if the Step has another form, or if `spare_words` of registers would hide no wait.
  static std::optional<Deferral> plan(const ir::Stmt& epilogue, int64_t spare_words, const Context& context) {
    const ir::Block& body = epilogue.as<ir::Step>()->body;
    const auto* boxes = body.back().as<ir::For>();
    if (body.size() != 2 || !waits_for_stores(body.front()) || boxes == nullptr) return std::nullopt;
    const auto split = std::ranges::find_if(boxes->body, waits_for_stores);
    Deferral result{body.front(),
                    boxes->variable,
                    boxes->extent->bounds.max,
                    {boxes->body.begin(), split},
                    {split, boxes->body.end()},
                    epilogue.where};
    for (const ir::Use& use : ir::uses_in(result.store_)) {
      if (use.buffer->space == ir::Space::Shared && context.self_ordered.contains(use.buffer)) continue;
      if (use.buffer->space != ir::Space::Local || (result.box_ && result.box_ != use.buffer))
        return std::nullopt;
      result.box_ = use.buffer;
    }
    if (!result.box_) return std::nullopt;
    const int64_t buffers = split->as<ir::If>()->then_body.front().as<ir::Sync>()->count + 1;
    if (result.count_ <= buffers || std::ranges::any_of(result.compute_, stores_a_box)) return std::nullopt;
    result.first_held_ = std::max<int64_t>(result.count_ - spare_words / result.words(), 0);
    if (result.first_held_ >= result.count_) return std::nullopt;
    result.held_ = make_local("held", result.box_->dtype, result.box_->elements() * result.held_count());
    return result;
  }

  /// Replaces the epilogue's body. `variables` are those that change from tile to tile.
  ir::Block compute_and_hold(const std::vector<Expr>& variables) {
    ir::Block out;
    if (first_held_ > 0) out.push_back(begin_);
    append(out, repeated("g", first_held_, [&](const Expr& box) {
             ir::Block body = compute_;
             append(body, store_);
             ir::substitute(body, {{index_, box}});
             return body;
           }));
    append(out, repeated("g", held_count(), [&](const Expr& box) { return on_held(compute_, box); }));
    ir::Substitution remembered;
    for (const Expr& variable : variables) {
      if (!is_used_by_store(variable)) continue;
      const ir::Buffer copy = make_local("held_" + variable->name, variable->type, 1);
      out.push_back({ir::Store{{copy, {0}}, variable}});
      remembered.emplace_back(variable, ir::load(copy, {0}));
    }
    ir::substitute(store_, remembered);
    out.push_back(set_holding(true));
    return out;
  }

  ir::Stmt set_holding(bool value) const {
    return {ir::Store{{holding_, {0}}, ir::constant(value ? 1 : 0, DType::Bool)}};
  }

  /// If results are held and `any` is true, stores each box whose iteration `is_due`.
  ir::Stmt store_held(const Expr& any, const std::function<Expr(const Expr&)>& is_due) const {
    const auto one_box = [&](const Expr& box) {
      ir::Block body;
      append_if(body, box + first_held_ == 0, {begin_});
      append(body, on_held(store_, box));
      ir::Block out;
      append_if(out, is_due((box + (first_held_ > 0 ? 1 : 0)) * words() / kWordsPerIteration),
                std::move(body));
      return out;
    };
    ir::Block out;
    append_if(out, ir::load(holding_, {0}) && any, repeated("g", held_count(), one_box));
    return step("store held results", std::move(out), where_);
  }

  int64_t iterations() const { return held_count() * words() / kWordsPerIteration + 1; }

 private:
  Deferral(ir::Stmt begin, Expr index, int64_t count, ir::Block compute, ir::Block store,
           SourceLocation where)
      : begin_(std::move(begin)),
        index_(std::move(index)),
        count_(count),
        compute_(std::move(compute)),
        store_(std::move(store)),
        where_(where) {}

  int64_t words() const { return box_->elements() * bytes_of(box_->dtype) / 4; }
  int64_t held_count() const { return count_ - first_held_; }

  bool is_used_by_store(const Expr& variable) const {
    bool used = false;
    ir::walk(store_, [&](const ir::Stmt& stmt) {
      ir::for_each_expr(stmt, [&](const Expr& e) { used = used || ir::uses(e, variable); });
    });
    return used;
  }

  ir::Block on_held(ir::Block block, const Expr& box) const {
    ir::substitute(block, {{index_, box + first_held_}});
    ir::redirect(block, [&](ir::Buffer& buffer, std::vector<Expr>& indices) {
      if (buffer != box_) return;
      indices.front() = box * box_->elements() + indices.front();
      buffer = held_;
    });
    return block;
  }

  ir::Stmt begin_;
  Expr index_;
  int64_t count_;
  ir::Block compute_;
  ir::Block store_;
  SourceLocation where_;
  ir::Buffer box_;
  int64_t first_held_ = 0;
  ir::Buffer held_;
  ir::Buffer holding_ = make_local("holding", DType::Bool, 1);
};

}  // namespace

void defer_stores(Context& context) {
  ir::Block& body = context.kernel.body;
  const auto found = std::ranges::find_if(body, keeps_a_product_running);
  if (!context.tile_loop || found == body.end()) return;
  std::vector<ir::Stmt*> epilogues;
  find_staged_steps({found + 1, body.end()}, epilogues);
  if (epilogues.size() != 1) return;
  const int64_t taken = kWorkingRegisters + register_words(ir::uses_in(ir::Block(body.begin(), found + 1)));
  // A second block hides the stores and much else, and held results would leave it no registers.
  if (has_room_for_two_blocks(taken, context)) return;
  const int64_t spare = consumer_registers(context.threads, context.target) - taken;
  std::optional<Deferral> deferral = Deferral::plan(*epilogues.front(), spare, context);
  if (!deferral) return;

  ir::Block& epilogue = epilogues.front()->as<ir::Step>()->body;
  epilogue.clear();
  std::vector<Expr> variables = variables_bound_in(context.tile_bindings);
  std::ranges::copy(variables_bound_in(body), std::back_inserter(variables));
  epilogue = deferral->compute_and_hold(variables);

  context.thread_setup.push_back(deferral->set_holding(false));
  ir::For& loop = *found->as<ir::For>();
  const Expr extent = loop.extent;
  loop.body.push_back(deferral->store_held(loop.variable < deferral->iterations(),
                                           [&](const Expr& due) { return loop.variable == due; }));
  // The loop's last products finish meanwhile.
  body.insert(found + 1, {deferral->store_held(extent < deferral->iterations(),
                                               [&](const Expr& due) { return extent <= due; }),
                          deferral->set_holding(false)});
  body.push_back(deferral->store_held(is_last_tile(context), [](const Expr&) { return Expr(true); }));
}

}  // namespace tilewright::passes
