// The C++ spellings of collectives.h and views.h.
#include "tilewright/collectives.h"

#include <array>

#include "lang/derived_operations.h"
#include "tilewright/views.h"

namespace tilewright::lang {
namespace {

using ir::Reduction;

ir::Buffer node_of(const Buffer& buffer) { return Reference(buffer).buffer(); }

void reduce(Reduction kind, const Reference& source, const Reference& target, ReduceOptions options,
            Here here) {
  builder_at(here).reduce(kind, operand_of(source), operand_of(target), options.axis, options.clear);
}

}  // namespace

Buffer view(const Buffer& source, std::vector<Expr> shape, DType type, Here here) {
  return Buffer(builder_at(here).view(node_of(source), std::move(shape), type));
}

Buffer workspace(std::string name, std::vector<Expr> shape, DType type, Here here) {
  return Buffer(builder_at(here).tensor(std::move(name), std::move(shape), type, {}, /*output=*/true));
}

Buffer tensor_at(std::string name, const Expr& address, std::vector<Expr> shape, DType type,
                 std::vector<Expr> strides, Here here) {
  return Buffer(
      builder_at(here).tensor_at(std::move(name), address, std::move(shape), type, std::move(strides)));
}

void annotate_safe_value(const Buffer& tensor, const Expr& value, Here here) {
  builder_at(here).annotate_safe_value(node_of(tensor), value);
}

void reduce_bitand(const Reference& source, const Reference& target, ReduceOptions options, Here here) {
  reduce(Reduction::BitAnd, source, target, options, here);
}

void reduce_bitor(const Reference& source, const Reference& target, ReduceOptions options, Here here) {
  reduce(Reduction::BitOr, source, target, options, here);
}

void reduce_bitxor(const Reference& source, const Reference& target, ReduceOptions options, Here here) {
  reduce(Reduction::BitXor, source, target, options, here);
}

void cumsum(const Reference& source, const Reference& target, ScanOptions options, Here here) {
  add_scan(builder_at(here), Reduction::Sum, operand_of(source), operand_of(target), options.axis,
           options.reverse);
}

void cummax(const Reference& source, const Reference& target, ScanOptions options, Here here) {
  add_scan(builder_at(here), Reduction::Max, operand_of(source), operand_of(target), options.axis,
           options.reverse);
}

Buffer alloc_reducer(std::string name, const std::vector<Expr>& shape, DType type, ReducerOp op, Here here) {
  constexpr std::array kKinds{Reduction::Sum,    Reduction::Max,   Reduction::Min,
                              Reduction::BitAnd, Reduction::BitOr, Reduction::BitXor};
  Builder& builder = builder_at(here);
  ir::Buffer reducer =
      builder.allocate_reducer(std::move(name), shape, type, kKinds.at(static_cast<size_t>(op)));
  builder.init_reducer(reducer, {});
  return Buffer(std::move(reducer));
}

void reducer_update(const Reference& element, const Expr& value, Here here) {
  builder_at(here).update_reducer(element.buffer(), element.indices(), value);
}

void transpose(const Reference& source, const Reference& target, Here here) {
  add_transpose(builder_at(here), operand_of(source), operand_of(target));
}

void im2col(const Buffer& image, const Reference& tile, const Expr& row_step, const Expr& column_step,
            Window window, Here here) {
  add_im2col(builder_at(here), node_of(image), operand_of(tile), row_step, column_step, window);
}

void persistent(const std::vector<Expr>& domain, const Expr& workers, const Expr& worker, int band,
                const Body& body, Here here) {
  body(begin_persistent(builder_at(here), domain, workers, worker, band), here);
  builder_at(here).end();
}

}  // namespace tilewright::lang
