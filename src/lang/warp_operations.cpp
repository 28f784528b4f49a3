#include "lang/warp_operations.h"

#include "ir/facts.h"
#include "ir/printer.h"
#include "lang/atomics.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

using ir::Op;
using Kind = ir::WarpOperationKind;

constexpr int kMaskLanes = 32;
constexpr int kMostLanes = 64;
constexpr int kBarriers = 16;

Expr integer(const Builder& builder, const Expr& value, std::string_view what, DType type = DType::Int32) {
  if (is_integer(value.dtype())) return cast(value, type);
  fail_at<CompileError>(builder.where(), "{} must be an integer, but {} is {}", what, ir::to_text(value),
                        name_of(value.dtype()));
}

Expr run(Builder& builder, Kind kind, const Expr& value, const Expr& lane, const Expr& mask) {
  builder.block_threads("a warp operation");
  const bool votes = kind == Kind::Ballot;
  const ir::Buffer result = builder.allocate(votes ? "votes" : "shuffled", ir::Space::Local, {},
                                             votes ? DType::UInt64 : DType::UInt32);
  builder.add(ir::WarpOperation{kind,
                                value,
                                lane,
                                mask.defined() ? integer(builder, mask, "a mask", DType::UInt32) : mask,
                                {result, {}}});
  return builder.load(result, {});
}

Expr bits_in(const Expr& value) {
  switch (value.dtype() == DType::Bool ? 0 : bits_of(value.dtype())) {
    case 0: return cast(value, DType::UInt8);
    case 8: return reinterpret(value, DType::UInt8);
    case 16: return reinterpret(value, DType::UInt16);
    case 32: return reinterpret(value, DType::UInt32);
    default: return reinterpret(value, DType::UInt64);
  }
}

/// The hardware moves 32 bits at a time.
Expr move_words(Builder& builder, Kind kind, const Expr& value, const Expr& lane, const Expr& mask) {
  const Expr bits = builder.bind("bits", bits_in(value));
  const auto word = [&](const Expr& part) {
    return cast(run(builder, kind, cast(part, DType::UInt32), lane, mask), bits.dtype());
  };
  Expr moved = word(bits);
  if (bits.dtype() == DType::UInt64) moved = moved | word(bits >> 32) << 32;
  return value.dtype() == DType::Bool ? moved != 0 : reinterpret(moved, value.dtype());
}

Expr source_lane(Shuffle kind, const Expr& own, const Expr& lane, const Expr& width) {
  const Expr place = own % width;
  switch (kind) {
    case Shuffle::Index: return own - place + lane % width;
    case Shuffle::Up: return if_then_else(place >= lane, own - lane, own);
    case Shuffle::Down: return if_then_else(place + lane < width, own + lane, own);
    default: return if_then_else((own ^ lane) < own - place + width, own ^ lane, own);
  }
}

Expr combine(Op op, const Expr& a, const Expr& b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    case Op::BitAnd: return a & b;
    default: return a | b;
  }
}

}  // namespace

Expr target_lanes() {
  return ir::seal({.op = Op::WarpSize, .type = DType::Int32, .bounds = {8, kMostLanes}});
}

Expr shuffle(Builder& builder, Shuffle kind, const Expr& value, const Expr& lane, const Expr& width,
             const Expr& mask) {
  const Expr group = builder.bind("width", integer(builder, width, "a shuffle's width"));
  if (const auto lanes = ir::as_integer(group); lanes && (*lanes > kMostLanes || !is_power_of_two(*lanes))) {
    fail_at<CompileError>(builder.where(), "a shuffle's width must be a power of two up to {}, not {}",
                          kMostLanes, *lanes);
  }
  builder.add(ir::Assert{group <= target_lanes(),
                         fmt::format("a shuffle's width of {} is more than a warp", ir::to_text(group)),
                         true});
  const Expr other = builder.bind("lane", integer(builder, lane, "a shuffle's lane"));
  if (kind == Shuffle::Xor && ir::is_constant(other >= 0 && other < group, 1))
    return move_words(builder, Kind::ShuffleXor, value, other, mask);
  const Expr source = source_lane(kind, builder.thread_index() % target_lanes(), other, group);
  return move_words(builder, Kind::Shuffle, value, source, mask);
}

Expr ballot(Builder& builder, const Expr& predicate, const Expr& mask) {
  return run(builder, Kind::Ballot, cast(predicate, DType::Bool), {}, mask);
}

Expr matching_lanes(Builder& builder, const Expr& value, const Expr& mask) {
  const Expr own = builder.bind("bits", bits_in(value));
  const ir::Buffer found = builder.allocate("matches", ir::Space::Local, {}, DType::UInt32);
  builder.store(found, {}, 0);
  const Expr lane = builder.begin_loop(0, kMaskLanes, 1, 0, false, "other");
  const Expr is_same = shuffle(builder, Shuffle::Index, own, lane, kMaskLanes, mask) == own;
  builder.store(found, {}, builder.load(found, {}) | cast(is_same, DType::UInt32) << lane);
  builder.end();
  const Expr present =
      ballot(builder, true, mask) >> builder.thread_index() % target_lanes() / kMaskLanes * kMaskLanes;
  return builder.load(found, {}) & cast(present, DType::UInt32);
}

Expr reduce_warp(Builder& builder, Op op, const Expr& value) {
  const int threads = builder.block_threads("a warp reduction");
  const DType type = combine(op, value, value).dtype();
  const ir::Buffer total =
      builder.allocate("total", ir::Space::Local, {}, is_narrow_float(type) ? DType::Float32 : type);
  const auto own = [&] { return builder.load(total, {}); };
  const Expr everyone = ir::constant(UINT32_MAX, DType::UInt32);
  builder.store(total, {}, value);
  for (int distance = 1; distance < std::min(kMostLanes, threads); distance *= 2) {
    builder.begin_if(distance < target_lanes());
    const Expr other = move_words(builder, Kind::ShuffleXor, own(), ir::constant(distance), everyone);
    const Expr exists =
        threads % (2 * distance) == 0 ? Expr(true) : (builder.thread_index() ^ distance) < threads;
    builder.store(total, {}, if_then_else(exists, combine(op, own(), other), own()));
    builder.end();
  }
  // Where a warp lacks some lanes, only its first has heard from all the rest.
  builder.begin_if(threads % target_lanes() != 0);
  builder.store(total, {}, move_words(builder, Kind::Shuffle, own(), ir::constant(0), everyone));
  builder.end();
  return cast(own(), type);
}

void sync_warp(Builder& builder, const Expr& mask) {
  builder.block_threads("sync_warp");
  builder.add(
      ir::Sync{.kind = ir::SyncKind::WarpBarrier, .value = integer(builder, mask, "a mask", DType::UInt32)});
}

void sync_some_threads(Builder& builder, int id, int threads) {
  const int all = builder.block_threads("sync_threads");
  if (id < 0 || id >= kBarriers)
    fail_at<CompileError>(builder.where(), "a block has barriers 0 to {}, not {}", kBarriers - 1, id);
  if (threads < 1 || threads > all)
    fail_at<CompileError>(builder.where(), "a barrier cannot wait for {} threads in a block of {}", threads,
                          all);
  builder.add(ir::Sync{ir::SyncKind::BlockBarrier, id, {}, ir::constant(threads)});
}

Expr sync_and_count(Builder& builder, const Expr& predicate) {
  const Expr holds = builder.bind("holds", cast(predicate, DType::Bool));
  const ir::Buffer count = builder.allocate("count", ir::Space::Shared, {1}, DType::Int32);
  builder.store(count, {0}, 0);
  builder.sync_threads();
  builder.begin_step("count");
  builder.begin_if(holds);
  atomic(builder, {count, {0}}, {ir::AtomicKind::Add, 1});
  builder.end();
  builder.end();
  builder.sync_threads();
  Expr result = builder.bind("counted", builder.load(count, {0}));
  builder.sync_threads();
  return result;
}

}  // namespace tilewright::lang
