#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "arch/instruction.h"
#include "ir/expr.h"
#include "tilewright/program.h"

// One statement type serves both levels. Tile statements speak for the whole block, and lowering replaces
// them with thread statements, which are all that the emitter and the simulator see.
namespace tilewright::ir {

struct Stmt;
using Block = std::vector<Stmt>;

/// An element. After lowering there is one index, in elements from the buffer's start.
struct Access {
  Buffer buffer;
  std::vector<Expr> indices;
};

/// A box of elements, with one origin and one extent for each axis of the buffer.
struct Region {
  Buffer buffer;
  std::vector<Expr> origin;
  std::vector<int64_t> extents;
};

// ---- Both levels ----

/// Binds `variable` for the rest of the enclosing block.
struct Let {
  Expr variable;
  Expr value;
};

/// `value` has the buffer's type.
struct Store {
  Access target;
  Expr value;
};

struct If {
  Expr condition;
  Block then_body;
  Block else_body;
};

/// variable = 0, 1, ... extent - 1. `extent` has the variable's type and is evaluated once.
struct For {
  Expr variable;
  Expr extent;
  Block body;
  bool unrolled = false;
  /// How many iterations' copies may be in flight. Below 1 the loop is not pipelined.
  int stages = 0;
  /// A thread's consecutive accesses to memory should become Moves.
  bool vectorized = false;
  /// If defined, a thread also stops before an iteration in which this bool is false. It holds for the first.
  Expr proceed;
};

enum class AtomicKind { Add, Max, Min, And, Or, Xor, Exchange, CompareSwap, Load, Store };
enum class MemoryOrder { Relaxed, Acquire, Release, AcquireRelease, Sequential };

/// An indivisible access to global or shared memory, as every thread of the device sees it.
struct Atomic {
  AtomicKind kind{};
  Access target;
  /// Of the target's type; none for a Load. Only a relaxed Add with no `previous` has several, for as many
  /// consecutive elements, which take at most 16 bytes and are aligned to their size.
  std::vector<Expr> values;
  /// CompareSwap stores only if the element has these bits.
  Expr expected;
  /// If it has a buffer, a Local one, it receives the old value.
  Access previous;
  MemoryOrder order = MemoryOrder::Relaxed;
};

enum class WarpOperationKind {
  /// `value` of the lane `lane`, or of this lane ^ `lane`.
  Shuffle,
  ShuffleXor,
  /// A uint64 with a bit for each lane that takes part and whose bool `value` holds.
  Ballot,
};

/// The lanes of a warp exchange values. `result` is Local.
struct WarpOperation {
  WarpOperationKind kind{};
  Expr value;
  Expr lane;
  /// A uint32 that names the lanes which take part, in each group of 32. If undefined, those that are here.
  Expr mask;
  Access result;
};

/// Writes one line: texts[0], values[0], texts[1], ... There is one more text than values. They are a user's.
struct Print {
  std::vector<std::string> texts;
  std::vector<Expr> values;
};

/// Ends the launch with a user's `message` unless the bool holds.
struct Assert {
  Expr condition;
  std::string message;
  /// Only the simulator checks it.
  bool assumed = false;
};

/// Calls a function of Function::imported_sources, or one that the vendor's compiler knows.
struct Call {
  /// A value, or if that is undefined the address of an element.
  struct Argument {
    Expr value;
    Access address;
    bool writes = false;
  };

  std::string function;
  std::vector<Argument> arguments;
  /// If it has a buffer, a Local one, it receives what the function returns.
  Access result;
};

// ---- Tile level ----

/// `break` or `continue` in the innermost loop. Lowering begins by turning it into branches.
struct Jump {
  bool leaves_loop = false;
};

/// Independent iterations, shared among the block's threads.
struct Parallel {
  std::vector<Expr> variables;
  std::vector<Expr> extents;
  Block body;
  /// Above 0, the body is one global to shared assignment, done by asynchronous moves of this many elements.
  int asynchronous_width = 0;
  /// Register slot r of thread t runs iteration layout(r, t) - offsets, if there is one. With no layout,
  /// threads take iterations in turn.
  std::optional<layout::Layout> layout;
  std::vector<Expr> offsets;
};

/// Converts as it copies. Leaving out axes of extent 1, the two regions have the same extents.
struct Copy {
  Region source;
  Region target;
};

/// Starts a Copy from a tensor to a shared tile of its type, and leaves the waiting to the program. With a
/// `barrier` it is made of TensorCopies, whose bytes that expects; without, of one group of asynchronous
/// Moves.
struct StartCopy {
  Region source;
  Region target;
  Access barrier;
};

/// Only `threads` threads from number `first`, in whole warps, run the body. There they are the block.
struct Team {
  int first = 0;
  int threads = 0;
  Block body;
};

/// How a gemm runs: a grid of warps, or of warpgroups, each repeating one instruction.
struct GemmPlan {
  const arch::Instruction* instruction = nullptr;
  int64_t groups_m = 1;
  int64_t groups_n = 1;
  /// An asynchronous instruction is left running; whoever set this places the waits.
  bool left_running = false;
};

/// c (+)= a @ b over the regions' last two axes.
struct Gemm {
  Region a;
  Region b;
  Region c;
  bool transpose_a = false;
  bool transpose_b = false;
  GemmWarpPolicy policy = GemmWarpPolicy::Square;
  /// Where this bool holds, c is overwritten.
  Expr clear;
  /// float32 operands keep all their digits, rather than running as tf32.
  bool exact = false;
  /// As in lang::GemmOptions.
  int k_pack = 0;
  std::string instruction;
  GemmPlan plan;
  /// It must use an asynchronous instruction, and the program waits for it.
  bool awaited_later = false;
  /// Null buffers, or float8_e8m0fnu factors [M, blocks] and [N, blocks], each for an equal part of K.
  Region a_scale;
  Region b_scale;
  /// Set by lowering where the operand has become bytes, each with two of these along its last axis.
  std::optional<DType> a_packed;
  std::optional<DType> b_packed;
};

enum class Reduction { Sum, Max, Min, AbsSum, AbsMax, BitAnd, BitOr, BitXor };

/// `target` has `source`'s shape with `axis` dropped or kept as 1.
struct Reduce {
  Region source;
  Region target;
  Reduction kind = Reduction::Sum;
  int axis = 0;
  /// Otherwise the target's old value is folded in, once.
  bool clear = true;
  bool propagate_nan = false;
};

// ---- Thread level ----

/// The lowered form of one tile statement. Its threads need no barrier among themselves beyond what it holds.
struct Step {
  /// Our own words, never a user's.
  std::string label;
  Block body;
};

/// Copies `count` consecutive elements in one access of 1 to 16 bytes, aligned to its size.
struct Move {
  Access source;
  Access target;
  int count = 1;
  /// Where this bool is false, global memory is not touched: a load gives zeros and a store is skipped.
  Expr guard;
  /// Global to shared only. The data has landed once CopyWait has retired its group.
  bool asynchronous = false;
  /// For a target with BufferLoad: a part of the source's index that is the same in every thread. The rest is
  /// an int32 of 0 to 2^30 bytes.
  Expr base;
  /// Makes an asynchronous move direct: the target's index in lane 0, after which the other lanes land in
  /// order. The target has one index from the start, an offset.
  Expr landing;
  /// Shared to Local, 8 bytes, by a whole warp. What each 16 lanes read makes a matrix of 16 columns, row
  /// after row, and each of them receives a column.
  bool transposing = false;
};

/// Copies `count` consecutive elements, of 4, 8 or 16 bytes in all, from registers to the shared memory of
/// the cluster's block `rank`, and reports the bytes to that block's `barrier` (st.async).
struct RemoteStore {
  Access source;
  Access target;
  int count = 1;
  Expr rank;
  Access barrier;
};

/// ldmatrix or stmatrix: `count` (1, 2 or 4) matrices of 8 rows of 16 bytes. Lane 8 * i + r names row r of
/// matrix i in `row`. Word i of `registers` in lane l is word l % 4 of row l / 4 of matrix i; transposed, it
/// is the 16-bit elements l / 4 of rows 2 * (l % 4) and 2 * (l % 4) + 1.
struct MatrixMove {
  Access registers;
  Access row;
  int count = 4;
  bool transposed = false;
  bool store = false;
};

/// How an asynchronous instruction finds an operand in shared memory, as in a wgmma matrix descriptor.
struct SharedMatrix {
  /// 32, 64 or 128.
  int swizzle_bytes = 0;
  int leading_byte_offset = 0;
  int stride_byte_offset = 0;
  /// M or N is innermost, rather than K.
  bool transposed = false;
};

struct MmaOperand {
  /// The first register slot, or the matrix's start in shared memory.
  Access start;
  std::optional<SharedMatrix> shared;
};

/// One matrix instruction, accumulating in place. float32 registers feed a tf32 operand as they are.
/// An asynchronous one reads its operands and writes `d` at any time until MmaWait retires its group.
struct Mma {
  const arch::Instruction* instruction = nullptr;
  MmaOperand a;
  MmaOperand b;
  Access d;
  /// Asynchronous only: where this bool is false, the old `d` counts as zero.
  Expr accumulate;
  /// For an instruction with scales: the register that holds this lane's factor for each operand.
  Access a_scale;
  Access b_scale;
};

/// Those blocks of a cluster whose ranks differ from this one's only in the digit rank / stride % blocks.
struct Sharers {
  int blocks = 1;
  int stride = 1;
};

/// Each thread that runs this starts a copy of one box of Kernel::tensor_maps[map].
/// A load gives zeros outside the tensor and reports the box's bytes to `barrier`. A store skips what is
/// outside, and reads shared memory at any time until StoreWait retires its group.
struct TensorCopy {
  int map = 0;
  /// int32, innermost axis first.
  std::vector<Expr> coordinates;
  Access shared;
  bool store = false;
  Access barrier;
  /// The data and the report go to the same offsets in each of these blocks.
  Sharers multicast;
  /// If defined and true, nothing will read the box again, so the cache may drop it first.
  Expr streamed;
};

enum class SyncKind {
  /// Barrier `count` of the block, for `value` threads; for all of them if `value` is undefined.
  BlockBarrier,
  WarpBarrier,
  /// Every thread of the cluster. If `count` is 1 it orders only what a BarrierInitFence has published, which
  /// is cheaper.
  ClusterBarrier,
  /// Each Commit closes the thread's group of Moves, Mmas or TensorCopy stores. Each Wait returns once at
  /// most
  /// `count` of its groups are unfinished.
  CopyCommit,
  CopyWait,
  MmaCommit,
  MmaWait,
  StoreCommit,
  StoreWait,
  /// Orders register accesses before the asynchronous Mmas that follow.
  MmaFence,
  /// Stops the vendor compiler moving accesses to the Local buffer `object` across this point.
  PinRegisters,
  /// Makes this thread's shared stores visible to asynchronous Mmas and TensorCopies.
  AsyncFence,
  // `object` is an mbarrier: a uint64 in shared memory. Every thread that runs one of these acts on it.
  /// Each phase takes `count` arrivals.
  BarrierInit,
  /// Publishes the BarrierInits to the cluster.
  BarrierInitFence,
  /// Arrives; if `value` is defined, on the barrier of the block with that rank in the cluster.
  BarrierArrive,
  /// Adds `count`, and `value` if it is defined, to the bytes that the phase waits for, and arrives.
  BarrierExpect,
  /// Waits until the phase of parity `value` has completed. On a new barrier, parity 1 passes.
  BarrierWait,
  /// The warpgroup's registers a thread become `count`.
  ReleaseRegisters,
  AcquireRegisters,
  /// Fetches the descriptor of tensor map `count`.
  PrefetchMap,
  /// Brings the line with the tensor's element `object` into the L2 cache. It is no access.
  PrefetchLine,
  /// In a kernel that starts early: waits for the stream's previous kernel, and lets the next one start.
  AwaitTurn,
  /// As BarrierExpect, without arriving.
  BarrierAddBytes,
  /// Arrives on the mbarrier `object` once the thread's asynchronous Moves have landed.
  CopyArrive,
};

struct Sync {
  SyncKind kind{};
  int64_t count = 0;
  Access object;
  Expr value;
};

struct Stmt {
  using Node =
      std::variant<Let, Store, If, For, Parallel, Copy, Gemm, Reduce, Step, Move, MatrixMove, Mma, TensorCopy,
                   Sync, Atomic, WarpOperation, Print, Assert, Call, Jump, StartCopy, Team, RemoteStore>;
  Node node;
  SourceLocation where;

  template <class T>
  T* as() {
    return std::get_if<T>(&node);
  }
  template <class T>
  const T* as() const {
    return std::get_if<T>(&node);
  }
};

}  // namespace tilewright::ir
