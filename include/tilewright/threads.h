#pragma once

#include <optional>

#include "tilewright/language.h"

// The language's vocabulary for single threads and warps. docs/threads.md gives the semantics.
namespace tilewright::lang {

/// `condition` is built inside the loop, so it reads memory afresh before each iteration.
void while_loop(const std::function<Expr()>& condition, const std::function<void()>& body,
                Here here = Here::current());
void loop_break(Here here = Here::current());
void loop_continue(Here here = Here::current());

enum class AtomicOp { Add, Max, Min, And, Or, Xor, Exchange };
enum class MemoryOrder { Relaxed, Acquire, Release, AcquireRelease, Sequential };

/// These return the element's old value.
Expr atomic(AtomicOp op, const Reference& element, const Expr& value,
            MemoryOrder order = MemoryOrder::Relaxed, Here here = Here::current());
Expr atomic_cas(const Reference& element, const Expr& expected, const Expr& value,
                MemoryOrder order = MemoryOrder::Relaxed, Here here = Here::current());
Expr atomic_load(const Reference& element, MemoryOrder order = MemoryOrder::Sequential,
                 Here here = Here::current());
void atomic_store(const Reference& element, const Expr& value, MemoryOrder order = MemoryOrder::Sequential,
                  Here here = Here::current());
/// Updates each element of `target` with one of `source`. The two pair up as in `copy`.
void atomic_tile(AtomicOp op, const Reference& target, const Reference& source,
                 MemoryOrder order = MemoryOrder::Relaxed, Here here = Here::current());

/// The target's lanes to a warp.
Expr warp_size();

struct Lanes {
  /// A shuffle acts within each group of this many.
  Expr width = 32;
  /// Those that take part, in each group of 32.
  Expr mask = 0xffffffff;
};
Expr shfl_sync(const Expr& value, const Expr& lane, const Lanes& lanes = {}, Here here = Here::current());
Expr shfl_up(const Expr& value, const Expr& delta, const Lanes& lanes = {}, Here here = Here::current());
Expr shfl_down(const Expr& value, const Expr& delta, const Lanes& lanes = {}, Here here = Here::current());
Expr shfl_xor(const Expr& value, const Expr& bits, const Lanes& lanes = {}, Here here = Here::current());
/// A uint64 with a bit for each lane whose predicate holds.
Expr ballot(const Expr& predicate, const Expr& mask = 0xffffffff, Here here = Here::current());
Expr activemask(Here here = Here::current());
Expr match_any(const Expr& value, const Expr& mask = 0xffffffff, Here here = Here::current());
Expr warp_reduce_sum(const Expr& value, Here here = Here::current());
Expr warp_reduce_max(const Expr& value, Here here = Here::current());
Expr warp_reduce_min(const Expr& value, Here here = Here::current());
Expr warp_reduce_bitand(const Expr& value, Here here = Here::current());
Expr warp_reduce_bitor(const Expr& value, Here here = Here::current());
void sync_warp(const Expr& mask = 0xffffffff, Here here = Here::current());
/// One of 16 barriers, for that many of the block's threads.
void sync_threads(int barrier, int threads, Here here = Here::current());
Expr syncthreads_count(const Expr& predicate, Here here = Here::current());

void print(const std::string& message, const Expr& value = {}, Here here = Here::current());
void print_tile(const std::string& message, const Reference& region, Here here = Here::current());
void device_assert(const Expr& condition, const std::string& message = "", Here here = Here::current());
/// The simulator checks the condition, and a GPU does not.
void assume(const Expr& condition, Here here = Here::current());

/// A value, or the address of an element, for `call_extern`.
struct CallArgument {
  template <std::convertible_to<Expr> T>
  CallArgument(const T& value) : value(value) {}
  CallArgument(const Reference& element, bool writes) : element(element), writes(writes) {}

  Expr value;
  std::optional<Reference> element;
  bool writes = false;
};
inline CallArgument address_of(const Reference& element, bool writes = true) { return {element, writes}; }

/// Puts device code in the target's language before the kernel.
void import_source(std::string text, Here here = Here::current());
/// With no `result` type it returns an empty Expr.
Expr call_extern(std::optional<DType> result, std::string function,
                 const std::vector<CallArgument>& arguments, Here here = Here::current());

}  // namespace tilewright::lang
