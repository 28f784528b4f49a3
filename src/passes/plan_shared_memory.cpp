#include <algorithm>

#include "ir/printer.h"
#include "passes/passes.h"

namespace tilewright::passes {
namespace {

struct Tenant {
  ir::Buffer buffer;
  /// Statement numbers, inclusive.
  int64_t first = 0;
  int64_t last = 0;
  int64_t bytes = 0;
  int64_t offset = 0;
};

class Planner {
 public:
  explicit Planner(Context& context) : context_(context) {}

  void run() {
    scan(context_.kernel.body, nullptr);
    for (Tenant& tenant : tenants_) extend_for_asynchrony(tenant);
    std::ranges::stable_sort(tenants_, std::greater<>(),
                             [&](const Tenant& t) { return std::pair(alignment(t.buffer), t.bytes); });
    ir::Kernel& kernel = context_.kernel;
    for (size_t i = 0; i < tenants_.size(); ++i) {
      Tenant& tenant = tenants_[i];
      tenant.offset = lowest_free_offset(tenant, std::span(tenants_).first(i));
      kernel.shared.push_back({tenant.buffer, tenant.offset});
      if (std::ranges::count(kernel.tiles, tenant.buffer, &ir::PlacedTile::storage) == 0)
        kernel.tiles.push_back({tenant.buffer, tenant.buffer, context_.layouts.at(tenant.buffer)});
      kernel.shared_bytes = std::max(kernel.shared_bytes, tenant.offset + tenant.bytes);
    }
    if (kernel.shared_bytes > context_.target.shared_bytes_per_block) refuse();
  }

 private:
  std::optional<Lifetime> lifetime(const ir::Buffer& buffer) const {
    const auto found = context_.lifetimes.find(buffer);
    return found == context_.lifetimes.end() ? std::nullopt : std::optional(found->second);
  }

  /// `in_loop` collects the tenants that the outermost enclosing loop uses.
  void scan(const ir::Block& block, std::set<size_t>* in_loop) {
    for (const ir::Stmt& stmt : block) {
      const int64_t start = ++clock_;
      const bool is_step = stmt.as<ir::Step>() != nullptr;
      for (const ir::Use& use : is_step ? ir::uses_in(stmt) : ir::direct_uses(stmt))
        note(use.buffer, in_loop);
      if (is_step) continue;
      std::set<size_t> carried;
      const bool is_outermost_loop = in_loop == nullptr && stmt.as<ir::For>() != nullptr;
      ir::for_each_block(stmt,
                         [&](const ir::Block& body) { scan(body, is_outermost_loop ? &carried : in_loop); });
      for (const size_t index : carried) {
        tenants_[index].first = std::min(tenants_[index].first, start);
        tenants_[index].last = clock_;
      }
    }
  }

  void note(const ir::Buffer& buffer, std::set<size_t>* in_loop) {
    if (buffer->space != ir::Space::Shared) return;
    const auto [entry, is_new] = places_.try_emplace(buffer, tenants_.size());
    if (is_new) tenants_.push_back({buffer, clock_, clock_, buffer->elements() * bytes_of(buffer->dtype)});
    tenants_[entry->second].last = clock_;
    if (in_loop != nullptr && lifetime(buffer) != Lifetime::Transient) in_loop->insert(entry->second);
  }

  void extend_for_asynchrony(Tenant& tenant) const {
    // Teams and the program's own copies do not keep to program order.
    const std::optional<Lifetime> kind =
        context_.hand_scheduled ? Lifetime::Throughout : lifetime(tenant.buffer);
    if (!kind || kind == Lifetime::Transient) return;
    // In a persistent kernel, one tile's end is the next one's start.
    const bool throughout = kind == Lifetime::Throughout || context_.kernel.persistent;
    if (throughout || kind == Lifetime::FromStart) tenant.first = 0;
    if (throughout || kind == Lifetime::UntilEnd) tenant.last = INT64_MAX;
  }

  /// A swizzle is a function of the address, so a tile starts where the pattern does. TMA needs 128 bytes.
  int64_t alignment(const ir::Buffer& buffer) const {
    return std::max(8 * context_.swizzle_of(buffer), lifetime(buffer) == Lifetime::FromStart ? 128 : 16);
  }

  int64_t lowest_free_offset(const Tenant& tenant, std::span<const Tenant> placed) const {
    int64_t offset = 0;
    for (bool moved = true; moved;) {
      moved = false;
      for (const Tenant& other : placed) {
        const bool together = tenant.first <= other.last && other.first <= tenant.last;
        if (!together || offset >= other.offset + other.bytes || other.offset >= offset + tenant.bytes)
          continue;
        offset = round_up(other.offset + other.bytes, alignment(tenant.buffer));
        moved = true;
      }
    }
    return offset;
  }

  [[noreturn]] void refuse() const {
    std::string list;
    for (const Tenant& tenant : tenants_) {
      if (lifetime(tenant.buffer) == Lifetime::Throughout) continue;
      list += fmt::format("{}'{}' {} {} takes {}", list.empty() ? "" : ", ", tenant.buffer->name,
                          name_of(tenant.buffer->dtype), ir::to_text(tenant.buffer->shape), tenant.bytes);
    }
    fail_at<SharedMemoryExhausted>(
        context_.kernel.where,
        "the tiles are too large: they need {} bytes of shared memory, but {} has {} for a "
        "block ({}, counting stages); use smaller tiles or fewer stages",
        context_.kernel.shared_bytes, context_.target.name, context_.target.shared_bytes_per_block, list);
  }

  Context& context_;
  std::vector<Tenant> tenants_;
  std::map<ir::Buffer, size_t> places_;
  int64_t clock_ = 0;
};

}  // namespace

void plan_shared_memory(Context& context) { Planner(context).run(); }

}  // namespace tilewright::passes
