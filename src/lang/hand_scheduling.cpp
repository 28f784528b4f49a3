#include "lang/hand_scheduling.h"

#include "lang/builder_state.h"
#include "lang/regions.h"

namespace tilewright::lang {
namespace {

using ir::SyncKind;

constexpr int64_t kMostArrivals = (1 << 20) - 1;

ir::Access element_of(const Operand& operand, SourceLocation where) {
  std::vector<Expr> indices;
  for (const Subscript& subscript : operand.subscripts) indices.push_back(subscript.start);
  if (indices.empty()) indices.assign(operand.buffer->rank(), 0);
  return {operand.buffer, resolve_indices(operand.buffer, std::move(indices), where)};
}

ir::Access barrier_of(const Operand& barrier, SourceLocation where) {
  const ir::Buffer& buffer = barrier.buffer;
  if (!buffer) return {};
  if (buffer->space != ir::Space::Shared || buffer->dtype != DType::UInt64)
    fail_at<CompileError>(where, "'{}' is not a barrier; make one with alloc_barrier", buffer->name);
  if (barrier.subscripts.empty() && buffer->elements() > 1)
    fail_at<CompileError>(where, "'{}' is {} barriers; index it", buffer->name, buffer->elements());
  return element_of(barrier, where);
}

void require_tile_load(const ir::Buffer& source, const ir::Buffer& target, SourceLocation where) {
  if (source->space == ir::Space::Global && target->space == ir::Space::Shared &&
      source->dtype == target->dtype)
    return;
  fail_at<CompileError>(where,
                        "an asynchronous copy goes from a tensor to a shared tile of the same type, which "
                        "'{}' ({}) and '{}' ({}) are not; use copy",
                        source->name, name_of(source->dtype), target->name, name_of(target->dtype));
}

void check_count(SyncKind kind, int64_t count, SourceLocation where) {
  constexpr int64_t kMostGroups = 7;
  const bool is_handover = kind == SyncKind::ReleaseRegisters || kind == SyncKind::AcquireRegisters;
  if (is_handover && (count < 24 || count > 256 || count % 8 != 0))
    fail_at<CompileError>(where, "a thread can hold 24 to 256 registers, in eights, not {}", count);
  const int64_t most = kind == SyncKind::MmaWait ? kMostGroups : kMostArrivals;
  if (count < 0 || count > most)
    fail_at<CompileError>(where, "this count must be 0 to {}, not {}", most, count);
}

}  // namespace

ir::Buffer allocate_barriers(Builder& builder, std::string name, const std::vector<int64_t>& arrivals) {
  builder.block_threads("alloc_barrier");
  ir::Buffer barriers =
      builder.allocate(std::move(name), ir::Space::Shared, {std::ssize(arrivals)}, DType::UInt64);
  builder.begin_if(builder.thread_index() == 0);
  for (int i = 0; i < std::ssize(arrivals); ++i) {
    if (arrivals[i] < 1 || arrivals[i] > kMostArrivals) {
      fail_at<CompileError>(builder.where(), "a barrier takes 1 to {} arrivals, not {}", kMostArrivals,
                            arrivals[i]);
    }
    builder.add(ir::Sync{SyncKind::BarrierInit, arrivals[i], {barriers, {ir::constant(i)}}});
  }
  builder.add(ir::Sync{SyncKind::BarrierInitFence});
  builder.end();
  builder.sync_threads();
  return barriers;
}

void add_sync(Builder& builder, SyncKind kind, int64_t count, const Operand& barrier, const Expr& value) {
  builder.block_threads("a barrier or a wait");
  check_count(kind, count, builder.where());
  builder.add(ir::Sync{kind, count, barrier_of(barrier, builder.where()),
                       value.defined() ? cast(value, DType::Int32) : Expr()});
}

void start_copy(Builder& builder, const Operand& source, const Operand& target, const Operand& barrier) {
  const SourceLocation where = builder.where();
  builder.block_threads("an asynchronous copy");
  require_tile_load(source.buffer, target.buffer, where);
  const Operand bound_source = with_bound_subscripts(builder, source);
  const auto [from, to] = resolve_copy(bound_source, with_bound_subscripts(builder, target), where);
  builder.add(ir::StartCopy{from.region(where), to.region(where), barrier_of(barrier, where)});
}

void start_move(Builder& builder, const Operand& source, const Operand& target, int count,
                const Expr& wanted) {
  const SourceLocation where = builder.where();
  builder.block_threads("cp.async");
  require_tile_load(source.buffer, target.buffer, where);
  const int64_t bytes = int64_t{count} * bytes_of(source.buffer->dtype);
  if (bytes != 4 && bytes != 8 && bytes != 16) {
    fail_at<CompileError>(where, "cp.async copies 4, 8 or 16 bytes, but {} elements of {} are {}", count,
                          name_of(source.buffer->dtype), bytes);
  }
  builder.add(ir::Move{.source = element_of(source, where),
                       .target = element_of(target, where),
                       .count = count,
                       .guard = wanted.defined() ? cast(wanted, DType::Bool) : Expr(),
                       .asynchronous = true});
}

void Builder::begin_team(int first, int threads) {
  const int all = block_threads("a warp group's block");
  if (first < 0 || threads < 1 || threads > all - first) {
    state_->refuse("this block is for threads {} to {}, but the kernel has {}", first,
                   int64_t{first} + threads - 1, all);
  }
  state_->kernel("a warp group's block").names_threads = true;
  state_->open(ir::Team{first, threads});
}

void Builder::start_gemm(const Operand& a, const Operand& b, const Operand& c, const GemmSettings& settings) {
  gemm(a, b, c, settings);
  state_->frames.back().body.back().as<ir::Gemm>()->awaited_later = true;
}

}  // namespace tilewright::lang
