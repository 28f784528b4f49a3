#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/function.h"
#include "tilewright/language.h"
#include "tilewright/vector.h"

namespace tilewright::lang {

/// What a tile operation takes. No subscripts mean the whole buffer. Single indices throughout mean an
/// origin, which borrows its extents from the other side of a copy. Missing trailing subscripts mean whole
/// axes.
struct Operand {
  ir::Buffer buffer;
  std::vector<Subscript> subscripts;
};

inline Operand operand_of(const Reference& reference) { return {reference.buffer(), reference.subscripts()}; }

using GemmSettings = GemmOptions;

/// A size that each call binds. It is never negative, unless it is `stride`.
Expr make_symbol(std::string name, DType type = DType::Int32, bool stride = false);

/// Builds tile IR for the C++ and the Python language alike, and checks the language's rules as it goes.
/// A broken rule throws CompileError, naming the place last given to `at`.
class Builder {
 public:
  explicit Builder(std::string name);
  ~Builder();

  void at(SourceLocation where);
  SourceLocation where() const;

  /// Parameters, in call order. Without `strides` a tensor is contiguous and row-major.
  ir::Buffer tensor(std::string name, std::vector<Expr> shape, DType dtype, std::vector<Expr> strides = {},
                    bool output = false);
  Expr scalar(std::string name, DType dtype);
  /// A tensor with its last two axes swapped.
  ir::Buffer transposed(const ir::Buffer& tensor);

  /// The same bits under another shape or type.
  ir::Buffer view(const ir::Buffer& source, std::vector<Expr> shape, DType dtype);
  ir::Buffer tensor_at(std::string name, const Expr& address, std::vector<Expr> shape, DType dtype,
                       std::vector<Expr> strides = {});

  /// Space::Local with an empty shape is a mutable scalar.
  ir::Buffer allocate(std::string name, ir::Space space, const std::vector<Expr>& shape, DType dtype);
  /// For a host that learns a buffer's name only when it is assigned.
  static void rename(const ir::Buffer& buffer, std::string name);

  /// As in the C++ language.
  void annotate_layout(const ir::Buffer& tile, const IndexFunction& place);
  void annotate_fragment(const ir::Buffer& fragment, const IndexFunction& place, int replicas);
  void annotate_safe_value(const ir::Buffer& tensor, const Expr& value);

  /// A fragment whose elements many iterations of a Parallel loop may update.
  ir::Buffer allocate_reducer(std::string name, const std::vector<Expr>& shape, DType dtype,
                              ir::Reduction kind);
  /// Throws CompileError for any other buffer.
  ir::Reduction reducer_kind(const ir::Buffer& reducer) const;
  /// An undefined `initial` means the operation's identity.
  void init_reducer(const ir::Buffer& reducer, const Expr& initial);
  void update_reducer(const ir::Buffer& reducer, const std::vector<Expr>& indices, const Expr& value);

  // Each `begin_` opens a block that `end` closes, and returns its indices.
  std::vector<Expr> begin_kernel(const std::vector<Expr>& grid, int64_t threads);
  std::vector<Expr> begin_parallel(const std::vector<Expr>& extents, std::vector<std::string> names = {});
  /// With `stages` of 1 or more the loop is pipelined. `step` is a constant other than 0.
  Expr begin_loop(const Expr& start, const Expr& stop, const Expr& step, int stages = 0,
                  bool unrolled = false, std::string name = "k");
  Expr begin_vectorized(const Expr& start, const Expr& stop, std::string name = "v");
  /// Our own per-thread code, whose threads need no barrier among themselves.
  void begin_step(std::string label);
  void begin_if(const Expr& condition);
  void begin_team(int first, int threads);
  /// Closes the `if` block that is open, and opens its else block.
  void begin_else();
  /// `break`, or else `continue`.
  void jump(bool leaves_loop);
  void end();

  Expr thread_index();
  /// How many threads the block has, for `user`, which must be outside Parallel loops.
  int block_threads(std::string_view user);
  /// `value` as of now. The result may be used until its block ends.
  Expr bind(std::string name, const Expr& value);
  Expr load(const ir::Buffer& buffer, std::vector<Expr> indices);
  void store(const ir::Buffer& buffer, std::vector<Expr> indices, const Expr& value);

  // A buffer of vectors has their lanes as its last axis, which `indices` leave out.
  ir::Buffer tensor(std::string name, std::vector<Expr> shape, const VectorType& type,
                    std::vector<Expr> strides = {}, bool output = false);
  ir::Buffer allocate(std::string name, ir::Space space, const std::vector<Expr>& shape,
                      const VectorType& type);
  Vector bind(const std::string& name, const Vector& value);
  Vector load_vector(const ir::Buffer& buffer, const std::vector<Expr>& indices);
  void store_vector(const ir::Buffer& buffer, std::vector<Expr> indices, const Vector& value);

  void copy(const Operand& source, const Operand& target);
  void fill(const Operand& target, const Expr& value);
  void gemm(const Operand& a, const Operand& b, const Operand& c, const GemmSettings& settings,
            const Operand& a_scale = {}, const Operand& b_scale = {});
  /// A gemm that the program waits for later.
  void start_gemm(const Operand& a, const Operand& b, const Operand& c, const GemmSettings& settings);
  void reduce(ir::Reduction kind, const Operand& source, const Operand& target, int axis, bool clear,
              bool propagate_nan = false);
  /// For each element of `target`. The operand is `value` if that is defined, else `source`'s element.
  void atomic(ir::AtomicKind kind, const Operand& target, const Operand& source, const Expr& value,
              ir::MemoryOrder order);
  /// A statement that holds no others, for the functions of lang/thread_operations.h.
  void add(ir::Stmt::Node node);
  void import_source(std::string text);
  void mma(ir::Mma mma);
  void use_swizzle(int panel, PanelOrder order);
  void sync_threads();

  Program finish();

 private:
  void annotate_tensor(const ir::Buffer& tensor, const IndexFunction& place);
  void add_parallel(ir::Stmt stmt);

  struct State;
  std::unique_ptr<State> state_;
};

/// The builder of the C++ program that this thread is running, told of the caller's line.
Builder& builder_at(SourceLocation here);

}  // namespace tilewright::lang
