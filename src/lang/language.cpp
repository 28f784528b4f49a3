#include "tilewright/language.h"

#include <utility>

#include "lang/builder.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

thread_local Builder* current_builder = nullptr;

Builder& builder(Here here) {
  if (current_builder == nullptr) {
    fail_at<CompileError>(here, "the tile language works only inside the body given to lang::program");
  }
  if (here.line != 0) current_builder->at(here);
  return *current_builder;
}

void run_block(const Body& body, const std::vector<Expr>& indices, Here here) {
  body(indices, here);
  builder(here).end();
}

void reduce(ir::Reduction kind, const Reference& source, const Reference& target, ReduceOptions options,
            Here here) {
  builder(here).reduce(kind, operand_of(source), operand_of(target), options.axis, options.clear,
                       options.propagate_nan);
}

}  // namespace

Builder& builder_at(SourceLocation here) { return builder(here); }

std::vector<Expr> Reference::indices() const {
  std::vector<Expr> indices;
  for (const Subscript& subscript : subscripts_) {
    if (subscript.stop.defined()) {
      fail_at<CompileError>(here_, "a slice of '{}' is not one value; use copy, fill or a parallel loop",
                            buffer_->name);
    }
    indices.push_back(subscript.start);
  }
  return indices;
}

Reference::operator Expr() const { return builder(here_).load(buffer_, indices()); }

const Reference& Reference::operator=(const Expr& value) const {
  builder(here_).store(buffer_, indices(), value);
  return *this;
}

const Reference& Reference::operator+=(const Expr& value) const { return *this = *this + value; }
const Reference& Reference::operator-=(const Expr& value) const { return *this = *this - value; }
const Reference& Reference::operator*=(const Expr& value) const { return *this = *this * value; }
const Reference& Reference::operator/=(const Expr& value) const { return *this = *this / value; }

DType Buffer::dtype() const { return node_->dtype; }
const std::vector<Expr>& Buffer::shape() const { return node_->shape; }

void Body::operator()(const std::vector<Expr>& indices, Here here) const {
  if (arity_ != 0 && arity_ != indices.size()) {
    fail_at<CompileError>(here, "the body takes {} indices, but there are {}", arity_, indices.size());
  }
  call_(indices);
}

Program program(std::string name, const std::function<void()>& body, Here here) {
  Builder own(std::move(name));
  const auto restore = [outer = current_builder](Builder*) { current_builder = outer; };
  const std::unique_ptr<Builder, decltype(restore)> in_use(current_builder = &own, restore);
  body();
  return builder(here).finish();
}

Expr dynamic(std::string name, DType type) { return make_symbol(std::move(name), type); }
Expr dynamic_stride(std::string name) { return make_symbol(std::move(name), DType::Int64, true); }

Buffer tensor(std::string name, std::vector<Expr> shape, DType type, std::vector<Expr> strides, Here here) {
  return Buffer(builder(here).tensor(std::move(name), std::move(shape), type, std::move(strides)));
}

Expr scalar(std::string name, DType type, Here here) { return builder(here).scalar(std::move(name), type); }
Buffer transposed(const Buffer& tensor, Here here) {
  return Buffer(builder(here).transposed(Reference(tensor).buffer()));
}

void kernel(const std::vector<Expr>& grid, int threads, const Body& body, Here here) {
  run_block(body, builder(here).begin_kernel(grid, threads), here);
}

Expr thread_index(Here here) { return builder(here).thread_index(); }
void use_swizzle(int panel, PanelOrder order, Here here) { builder(here).use_swizzle(panel, order); }
void sync_threads(Here here) { builder(here).sync_threads(); }

Buffer alloc_shared(std::string name, const std::vector<Expr>& shape, DType type, Here here) {
  return Buffer(builder(here).allocate(std::move(name), ir::Space::Shared, shape, type));
}

Buffer alloc_fragment(std::string name, const std::vector<Expr>& shape, DType type, Here here) {
  return Buffer(builder(here).allocate(std::move(name), ir::Space::Fragment, shape, type));
}

Buffer alloc_local(std::string name, const std::vector<Expr>& shape, DType type, Here here) {
  return Buffer(builder(here).allocate(std::move(name), ir::Space::Local, shape, type));
}

Reference alloc_var(std::string name, DType type, const Expr& initial, Here here) {
  const Reference variable = alloc_local(std::move(name), {}, type, here);
  return variable = initial;
}

void annotate_layout(const Buffer& tile, const IndexFunction& place, Here here) {
  builder(here).annotate_layout(Reference(tile).buffer(), place);
}

void annotate_fragment(const Buffer& fragment, const IndexFunction& place, int replicas, Here here) {
  builder(here).annotate_fragment(Reference(fragment).buffer(), place, replicas);
}

Expr let(std::string name, const Expr& value, Here here) {
  return builder(here).bind(std::move(name), value);
}

Buffer tensor(std::string name, std::vector<Expr> shape, VectorType type, std::vector<Expr> strides,
              Here here) {
  return Buffer(builder(here).tensor(std::move(name), std::move(shape), type, std::move(strides)));
}

Buffer alloc_shared(std::string name, const std::vector<Expr>& shape, VectorType type, Here here) {
  return Buffer(builder(here).allocate(std::move(name), ir::Space::Shared, shape, type));
}

Buffer alloc_local(std::string name, const std::vector<Expr>& shape, VectorType type, Here here) {
  return Buffer(builder(here).allocate(std::move(name), ir::Space::Local, shape, type));
}

Vector load(const Reference& place, Here here) {
  return builder(here).load_vector(place.buffer(), place.indices());
}

void store(const Reference& place, const Vector& value, Here here) {
  builder(here).store_vector(place.buffer(), place.indices(), value);
}

Vector let(const std::string& name, const Vector& value, Here here) {
  return builder(here).bind(name, value);
}

void parallel(const std::vector<Expr>& extents, const Body& body, Here here) {
  run_block(body, builder(here).begin_parallel(extents), here);
}

void serial(const Expr& extent, const Body& body, Here here) { serial(0, extent, 1, body, here); }

void serial(const Expr& start, const Expr& stop, int step, const Body& body, Here here) {
  run_block(body, {builder(here).begin_loop(start, stop, step)}, here);
}

void unroll(int extent, const Body& body, Here here) {
  run_block(body, {builder(here).begin_loop(0, extent, 1, 0, true)}, here);
}

void vectorized(int extent, const Body& body, Here here) {
  run_block(body, {builder(here).begin_vectorized(0, extent)}, here);
}

void pipelined(const Expr& extent, int stages, const Body& body, Here here) {
  run_block(body, {builder(here).begin_loop(0, extent, 1, stages)}, here);
}

void if_then(const Expr& condition, const std::function<void()>& then_body,
             const std::function<void()>& else_body, Here here) {
  builder(here).begin_if(condition);
  then_body();
  if (else_body) {
    builder(here).begin_else();
    else_body();
  }
  builder(here).end();
}

void copy(const Reference& source, const Reference& target, Here here) {
  builder(here).copy(operand_of(source), operand_of(target));
}
void fill(const Reference& target, const Expr& value, Here here) {
  builder(here).fill(operand_of(target), value);
}
void clear(const Reference& target, Here here) { fill(target, 0, here); }

void gemm(const Reference& a, const Reference& b, const Reference& c, const GemmOptions& options, Here here) {
  builder(here).gemm(operand_of(a), operand_of(b), operand_of(c), options);
}

void gemm_blockscaled(const Reference& a, const Reference& b, const Reference& c, const Reference& a_scale,
                      const Reference& b_scale, const GemmOptions& options, Here here) {
  builder(here).gemm(operand_of(a), operand_of(b), operand_of(c), options, operand_of(a_scale),
                     operand_of(b_scale));
}

void reduce_sum(const Reference& source, const Reference& target, ReduceOptions options, Here here) {
  reduce(ir::Reduction::Sum, source, target, options, here);
}

void reduce_max(const Reference& source, const Reference& target, ReduceOptions options, Here here) {
  reduce(ir::Reduction::Max, source, target, options, here);
}

void reduce_min(const Reference& source, const Reference& target, ReduceOptions options, Here here) {
  reduce(ir::Reduction::Min, source, target, options, here);
}

void reduce_abssum(const Reference& source, const Reference& target, ReduceOptions options, Here here) {
  reduce(ir::Reduction::AbsSum, source, target, options, here);
}

void reduce_absmax(const Reference& source, const Reference& target, ReduceOptions options, Here here) {
  reduce(ir::Reduction::AbsMax, source, target, options, here);
}

}  // namespace tilewright::lang
