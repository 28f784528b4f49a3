#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "numeric/dtype.h"
#include "support/integers.h"
#include "tilewright/error.h"
#include "tilewright/expr.h"

// Expressions simplify as they are built. Each int32 or int64 node knows its bounds and a number that divides
// it, so the simplifier needs no context. Those two types are taken never to overflow; other integers wrap.
namespace tilewright::ir {

enum class Space {
  Global,
  Shared,
  /// One tile for the block, spread over its threads' registers. Lowering turns it into Local.
  Fragment,
  /// An array private to each thread.
  Local,
};

uint64_t next_identity();

struct StatedLayout;

struct BufferNode {
  std::string name;
  DType dtype{};
  Space space{};
  /// Constants, except in global memory.
  std::vector<Expr> shape;
  /// Global only: int64 strides in elements.
  std::vector<Expr> strides;
  /// Global only: its index in Function::parameters, which views of it share; -1 at a run-time address.
  int parameter = -1;
  SourceLocation where;
  /// Orders buffers by creation, so that generated code never depends on addresses.
  uint64_t identity = next_identity();
  /// From annotate_layout; null where the compiler chooses.
  std::shared_ptr<const StatedLayout> stated;
  /// The buffer, itself no view, whose memory this one names under another shape or type; or null.
  std::shared_ptr<const BufferNode> viewed;

  int rank() const { return static_cast<int>(shape.size()); }
  /// These two are not for global buffers.
  std::vector<int64_t> extents() const;
  int64_t elements() const;
};
using Buffer = std::shared_ptr<const BufferNode>;

Buffer make_buffer(std::string name, DType dtype, Space space, std::span<const int64_t> shape,
                   SourceLocation where = {});

/// Operands have the node's own type unless a comment says otherwise.
enum class Op : std::uint8_t {
  Constant,
  Variable,
  /// buffer[args...]. After lowering there is one index, in elements, of type int32 or int64.
  Load,
  /// args[0], which the program promises to lie in [0, args[1]) because it indexes `buffer`.
  /// The simulator checks that; a GPU does not.
  Checked,
  /// numeric::convert.
  Cast,
  Reinterpret,
  /// args[0] (bool) ? args[1] : args[2]. Only the chosen side is evaluated.
  Select,
  Add,
  Sub,
  Mul,
  /// On integers these two round toward minus infinity. Mod takes only integers.
  Div,
  Mod,
  /// A NaN operand is ignored, and -0 is less than +0.
  Min,
  Max,
  /// Floats only; these two touch just the sign.
  Negate,
  Abs,
  Fma,
  BitAnd,
  BitOr,
  BitXor,
  /// The count is taken modulo the type's width. ShiftRight is arithmetic on signed types.
  ShiftLeft,
  ShiftRight,
  /// Comparisons give bool.
  Less,
  LessEqual,
  Equal,
  NotEqual,
  /// On bools. args[1] is evaluated only where args[0] does not decide.
  And,
  Or,
  Not,
  /// `math_function(*this)` of the operands.
  Math,
  /// The int32 number of lanes in a warp. Lowering begins by making it a constant.
  WarpSize,
  // What follows appears only after lowering.
  /// args[0] of lane (this lane ^ args[1]); args[1] is a constant. The whole warp takes part.
  ShuffleXor,
  /// int32 positions in the launch. Blocks are one-dimensional; for the grid, `bits` is the axis.
  ThreadIndex,
  LaneIndex,
  WarpIndex,
  BlockIndex,
  GridSize,
  /// The block's place in its cluster. Clusters run along the grid's first axis.
  ClusterRank,
  /// 1 in one lane of the warp, and 0 in the rest. The whole warp takes part.
  Elected,
};

/// Inclusive. The limits of int64_t mean unbounded.
struct Bounds {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
};

struct ExprNode {
  Op op{};
  DType type{};
  /// Constant: the value, in numeric/convert.h's form. Variable: its identity. Math: the function's index.
  uint64_t bits = 0;
  std::vector<Expr> args;
  /// Load and Checked.
  Buffer buffer;
  /// Variable.
  std::string name;
  /// A host number. A float one is a float64 node until `settle` or another operand gives it its type.
  bool literal = false;
  /// Load: when the builder made it, to catch a value that a later store has made stale.
  int64_t epoch = 0;

  Bounds bounds;
  /// The value is a multiple of this. 0 only for zero.
  int64_t multiple = 1;
  /// Nodes in the tree, and its height.
  int64_t size = 1;
  int depth = 1;
};

/// A function of ir/math_functions.h. Throws CompileError for an unknown name.
Expr math(std::string_view name, std::vector<Expr> args);

Expr constant_bits(uint64_t bits, DType type);
Expr constant(int64_t value, DType type = DType::Int32);
Expr variable(std::string name, DType type = DType::Int32, Bounds bounds = {}, int64_t multiple = 1);
/// An int32 variable in [0, extent).
Expr index_variable(std::string name, int64_t extent);
/// A variable to bind to `value`, which inherits what is known of it.
Expr variable_for(std::string name, const Expr& value);
Expr load(Buffer buffer, std::vector<Expr> indices, int64_t epoch = 0);
/// `index` itself if it provably lies in [0, extent).
Expr checked(const Expr& index, int64_t extent, const Buffer& buffer);
Expr shuffle_xor(const Expr& value, int lane_mask);
/// ThreadIndex and the operations after it, in [0, extent).
Expr hardware_index(Op op, int64_t extent, int axis = 0);
/// A literal as a constant of its default type (int32 if it fits, float32); anything else as it is.
Expr settle(const Expr& value);

/// The value of an integer or bool constant.
std::optional<int64_t> as_integer(const Expr& e);
bool is_constant(const Expr& e, int64_t value);
bool is_multiple(const Expr& e, int64_t factor);
/// Structural equality.
bool same(const Expr& a, const Expr& b);

/// Whether `test` holds for `e` or anything in it.
bool contains(const Expr& e, const std::function<bool(const Expr&)>& test);
bool uses(const Expr& e, const Expr& variable);
/// Rebuilds `e` from the leaves up, passing each node through `rule`.
Expr rewrite(const Expr& e, const std::function<Expr(const Expr&)>& rule);
/// The same operation on other operands, simplified.
Expr with_args(const Expr& e, std::vector<Expr> args);

using Substitution = std::vector<std::pair<Expr, Expr>>;
Expr substitute(const Expr& e, const Substitution& values);

}  // namespace tilewright::ir
