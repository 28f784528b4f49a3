#pragma once

#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tilewright/error.h"
#include "tilewright/expr.h"
#include "tilewright/program.h"

// The tile language in C++. Calls made inside `program` add to it, and each records its caller's line.
// docs/language.md gives the semantics.
namespace tilewright::ir {
struct BufferNode;
}

namespace tilewright {
/// A base that lets argument-dependent lookup find Expr's operators and functions.
struct ReadsAsExpr {};
}  // namespace tilewright

namespace tilewright::lang {

using Here = SourceLocation;

/// One subscript: an index, or with `stop` the slice [start, stop).
struct Subscript {
  Subscript() = default;
  Subscript(Expr start, Expr stop) : start(std::move(start)), stop(std::move(stop)) {}
  /// An integer, or an element that holds the index.
  template <std::convertible_to<Expr> T>
  Subscript(const T& index) : start(index) {}

  Expr start;
  Expr stop;
};

inline Subscript slice(const Expr& start, const Expr& length) { return {start, start + length}; }

/// Part of a buffer. As an element it reads like a value and takes assignments.
class Reference : ReadsAsExpr {
 public:
  Reference(std::shared_ptr<const ir::BufferNode> buffer, std::vector<Subscript> subscripts, Here here)
      : buffer_(std::move(buffer)), subscripts_(std::move(subscripts)), here_(here) {}
  Reference(const Reference&) = default;

  operator Expr() const;
  const Reference& operator=(const Expr& value) const;
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): this adds a store to the program.
  const Reference& operator=(const Reference& other) const { return *this = Expr(other); }
  const Reference& operator+=(const Expr& value) const;
  const Reference& operator-=(const Expr& value) const;
  const Reference& operator*=(const Expr& value) const;
  const Reference& operator/=(const Expr& value) const;

  const std::shared_ptr<const ir::BufferNode>& buffer() const { return buffer_; }
  const std::vector<Subscript>& subscripts() const { return subscripts_; }
  /// Throws CompileError if a subscript is a slice.
  std::vector<Expr> indices() const;

 private:
  std::shared_ptr<const ir::BufferNode> buffer_;
  std::vector<Subscript> subscripts_;
  Here here_;
};

/// A tensor, a shared tile, a fragment or a thread's own array.
class Buffer {
 public:
  explicit Buffer(std::shared_ptr<const ir::BufferNode> node) : node_(std::move(node)) {}

  DType dtype() const;
  const std::vector<Expr>& shape() const;

  /// The whole buffer.
  operator Reference() const { return {node_, {}, {}}; }
  Reference operator()(const Subscript& i, Here here = Here::current()) const { return {node_, {i}, here}; }
  Reference operator()(const Subscript& i, const Subscript& j, Here here = Here::current()) const {
    return {node_, {i, j}, here};
  }
  Reference operator()(const Subscript& i, const Subscript& j, const Subscript& k,
                       Here here = Here::current()) const {
    return {node_, {i, j, k}, here};
  }
  /// For any number of axes.
  Reference at(std::vector<Subscript> subscripts, Here here = Here::current()) const {
    return {node_, std::move(subscripts), here};
  }

 private:
  std::shared_ptr<const ir::BufferNode> node_;
};

/// A loop's or a kernel's body: a callable that takes one to three Exprs, or a vector of any number.
class Body {
 public:
  template <class F>
  Body(F body) {
    using Indices = const std::vector<Expr>&;
    if constexpr (std::is_invocable_v<F, Expr>) {
      *this = {1, [body](Indices i) { body(i[0]); }};
    } else if constexpr (std::is_invocable_v<F, Expr, Expr>) {
      *this = {2, [body](Indices i) { body(i[0], i[1]); }};
    } else if constexpr (std::is_invocable_v<F, Expr, Expr, Expr>) {
      *this = {3, [body](Indices i) { body(i[0], i[1], i[2]); }};
    } else {
      call_ = std::move(body);
    }
  }

  void operator()(const std::vector<Expr>& indices, Here here) const;

 private:
  Body(std::size_t arity, std::function<void(const std::vector<Expr>&)> call)
      : arity_(arity), call_(std::move(call)) {}

  std::size_t arity_ = 0;
  std::function<void(const std::vector<Expr>&)> call_;
};

/// Runs `body` once and returns the program that it describes.
Program program(std::string name, const std::function<void()>& body, Here here = Here::current());

/// A size that each call binds from its tensors.
Expr dynamic(std::string name, DType type = DType::Int32);
/// Likewise a stride, which may be zero or negative.
Expr dynamic_stride(std::string name);

/// Parameters, in call order. Without `strides` a tensor is contiguous and row-major.
Buffer tensor(std::string name, std::vector<Expr> shape, DType type, std::vector<Expr> strides = {},
              Here here = Here::current());
Expr scalar(std::string name, DType type, Here here = Here::current());
/// A view of a tensor with its last two axes swapped.
Buffer transposed(const Buffer& tensor, Here here = Here::current());

void kernel(const std::vector<Expr>& grid, int threads, const Body& body, Here here = Here::current());
Expr thread_index(Here here = Here::current());
void use_swizzle(int panel, PanelOrder order = PanelOrder::Row, Here here = Here::current());
void sync_threads(Here here = Here::current());

Buffer alloc_shared(std::string name, const std::vector<Expr>& shape, DType type,
                    Here here = Here::current());
Buffer alloc_fragment(std::string name, const std::vector<Expr>& shape, DType type,
                      Here here = Here::current());
Buffer alloc_local(std::string name, const std::vector<Expr>& shape, DType type, Here here = Here::current());
/// A mutable scalar of each thread.
Reference alloc_var(std::string name, DType type, const Expr& initial = 0, Here here = Here::current());
/// `value` as of now. A plain Expr reads memory only where a statement uses it.
Expr let(std::string name, const Expr& value, Here here = Here::current());

/// Takes an element's indices.
using IndexFunction = std::function<std::vector<Expr>(const std::vector<Expr>&)>;
/// Fixes where a shared tile keeps each element: `place` gives its indices in a row-major array of any rank.
void annotate_layout(const Buffer& tile, const IndexFunction& place, Here here = Here::current());
/// Fixes who holds each element of a fragment: `place` gives the thread and then, if it likes, the slot. With
/// `replicas` above 1 it takes the number of the copy as one more index.
void annotate_fragment(const Buffer& fragment, const IndexFunction& place, int replicas = 1,
                       Here here = Here::current());

void parallel(const std::vector<Expr>& extents, const Body& body, Here here = Here::current());
void serial(const Expr& extent, const Body& body, Here here = Here::current());
void serial(const Expr& start, const Expr& stop, int step, const Body& body, Here here = Here::current());
void unroll(int extent, const Body& body, Here here = Here::current());
/// An unrolled loop whose consecutive, aligned accesses to memory are made up to 16 bytes at a time.
void vectorized(int extent, const Body& body, Here here = Here::current());
void pipelined(const Expr& extent, int stages, const Body& body, Here here = Here::current());
void if_then(const Expr& condition, const std::function<void()>& then_body,
             const std::function<void()>& else_body = {}, Here here = Here::current());

void copy(const Reference& source, const Reference& target, Here here = Here::current());
void fill(const Reference& target, const Expr& value, Here here = Here::current());
void clear(const Reference& target, Here here = Here::current());

struct GemmOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  GemmWarpPolicy policy = GemmWarpPolicy::Square;
  /// Where this holds, the accumulator is overwritten.
  Expr clear_accum = false;
  /// float32 operands keep all their digits, rather than running as tf32.
  bool exact = false;
  /// On AMD, how many instructions' worth of K each load fetches. 0 takes as many as fill 16 bytes.
  int k_pack = 0;
  /// The matrix instruction to use, in the vendor's spelling. Empty leaves it to the compiler.
  std::string instruction{};
};
/// c += a @ b.
void gemm(const Reference& a, const Reference& b, const Reference& c, const GemmOptions& options = {},
          Here here = Here::current());
/// Likewise, with each element times the float8_e8m0fnu scale of its block of K. The scales are [M, blocks]
/// and [N, blocks], whatever is transposed, and a block is a multiple of 32 elements.
void gemm_blockscaled(const Reference& a, const Reference& b, const Reference& c, const Reference& a_scale,
                      const Reference& b_scale, const GemmOptions& options = {}, Here here = Here::current());

struct ReduceOptions {
  int axis = -1;
  /// Otherwise the target's old value is folded in.
  bool clear = true;
  bool propagate_nan = false;
};
void reduce_sum(const Reference& source, const Reference& target, ReduceOptions options = {},
                Here here = Here::current());
void reduce_max(const Reference& source, const Reference& target, ReduceOptions options = {},
                Here here = Here::current());
void reduce_min(const Reference& source, const Reference& target, ReduceOptions options = {},
                Here here = Here::current());
void reduce_abssum(const Reference& source, const Reference& target, ReduceOptions options = {},
                   Here here = Here::current());
void reduce_absmax(const Reference& source, const Reference& target, ReduceOptions options = {},
                   Here here = Here::current());

}  // namespace tilewright::lang
