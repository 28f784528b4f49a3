// Other ways to see a buffer's memory: another shape or type, another order, and what lies beyond its edges.
#include <algorithm>
#include <numeric>

#include "ir/coordinates.h"
#include "ir/printer.h"
#include "lang/builder_state.h"

namespace tilewright::lang {
namespace {

/// A size in bits, as a constant times factors that are known only at the call.
class Bits {
 public:
  Bits(const std::vector<Expr>& shape, DType type) : constant_(bits_of(type)) {
    for (const Expr& extent : shape) multiply(extent);
  }

  bool operator==(const Bits& other) const {
    return constant_ == other.constant_ && std::ranges::is_permutation(factors_, other.factors_, ir::same);
  }

 private:
  void multiply(const Expr& e) {
    if (const auto value = ir::as_integer(e)) {
      constant_ *= static_cast<double>(*value);
    } else if (e->op == ir::Op::Mul || (e->op == ir::Op::Cast && e->type == DType::Int64)) {
      for (const Expr& factor : e->args) multiply(factor);
    } else {
      factors_.push_back(e);
    }
  }

  double constant_;
  std::vector<Expr> factors_;
};

std::shared_ptr<ir::BufferNode> alias(const ir::Buffer& source, std::vector<Expr> shape, DType dtype,
                                      SourceLocation where) {
  auto view = std::make_shared<ir::BufferNode>(
      ir::BufferNode{source->name, dtype, source->space, std::move(shape), {}, source->parameter, where});
  if (source->space == ir::Space::Global) view->strides = ir::contiguous_strides(view->shape);
  view->viewed = source->viewed ? source->viewed : source;

  return view;
}

void require_contiguous(const ir::Buffer& source, std::string_view user, SourceLocation where) {
  if (source->space == ir::Space::Global && source->parameter < 0)
    fail_at<CompileError>(where, "{} cannot take '{}', which is at a run-time address", user, source->name);
  if (source->space != ir::Space::Global ||
      std::ranges::equal(source->strides, ir::contiguous_strides(source->shape), ir::same)) {
    return;
  }
  fail_at<CompileError>(where, "{} needs a contiguous tensor, but '{}' has the strides {}", user,
                        source->name, ir::to_text(source->strides));
}

/// The tensor stored with its axes in the order that `place` names them, if that is all it does.
ir::Buffer permuted(const ir::TensorAnnotation& annotation, SourceLocation where) {
  const auto& [tensor, storage, indices, place, outside] = annotation;
  if (!std::ranges::is_permutation(indices, place, ir::same)) return nullptr;
  std::vector<size_t> axes;
  std::vector<Expr> stored_shape;
  for (const Expr& index : place) {
    const auto is_it = [&](const Expr& other) { return ir::same(index, other); };
    axes.push_back(std::ranges::find_if(indices, is_it) - indices.begin());
    stored_shape.push_back(tensor->shape[axes.back()]);
  }
  const std::vector<Expr> stored_strides = ir::contiguous_strides(stored_shape);
  auto view = alias(tensor, tensor->shape, tensor->dtype, where);
  for (size_t i = 0; i < axes.size(); ++i) view->strides[axes[i]] = stored_strides[i];
  return view;
}

/// The tensor's memory as the smallest box that holds every place.
ir::Buffer rearranged(const ir::TensorAnnotation& annotation, SourceLocation where) {
  const ir::Buffer& tensor = annotation.tensor;
  std::vector<Expr> box;
  for (const Expr& index : annotation.place) {
    const bool bounded = is_integer(index->type) && index->bounds.min >= 0 && index->bounds.max < INT32_MAX;
    box.push_back(ir::constant(bounded && ir::uses_in(index).empty() ? index->bounds.max + 1 : 0));
  }
  if (Bits(box, tensor->dtype) != Bits(tensor->shape, tensor->dtype)) {
    fail_at<CompileError>(where,
                          "the layout of the tensor '{}' must fill a box of as many elements as its shape {} "
                          "has, but its places {} span {}; with dynamic sizes it can only reorder the axes",
                          tensor->name, ir::to_text(tensor->shape), ir::to_text(annotation.place),
                          ir::to_text(box));
  }
  return alias(tensor, std::move(box), tensor->dtype, where);
}

ir::TensorAnnotation& annotation_of(const ir::Buffer& tensor, ir::Kernel& kernel) {
  const auto found = std::ranges::find(kernel.annotations, tensor, &ir::TensorAnnotation::tensor);
  return found != kernel.annotations.end() ? *found
                                           : kernel.annotations.emplace_back(ir::TensorAnnotation{tensor});
}

}  // namespace

ir::Buffer Builder::view(const ir::Buffer& source, std::vector<Expr> shape, DType dtype) {
  State& s = *state_;
  s.lifetimes.check(source, s.where);
  require_contiguous(source, "a view", s.where);
  if (dtype != source->dtype && std::min(bits_of(dtype), bits_of(source->dtype)) < 8) {
    s.refuse("a view cannot turn {} into {}; declare '{}' with the type that it holds",
             name_of(source->dtype), name_of(dtype), source->name);
  }
  if (source->space != ir::Space::Global && (dtype == DType::Bool) != (source->dtype == DType::Bool)) {
    s.refuse("a view cannot turn the {} of '{}' into {}; use uint8 in place of bool", name_of(source->dtype),
             source->name, name_of(dtype));
  }
  for (Expr& extent : shape) {
    extent = s.integer(extent, "a view's size");
    if (extent->bounds.max < 0) s.refuse("a view cannot have the negative size {}", ir::to_text(extent));
  }
  if (Bits(shape, dtype) != Bits(source->shape, source->dtype)) {
    s.refuse("a view must have as many bits as '{}', which is {} {}, but {} {} does not", source->name,
             name_of(source->dtype), ir::to_text(source->shape), name_of(dtype), ir::to_text(shape));
  }
  ir::Buffer result = alias(source, std::move(shape), dtype, s.where);
  s.lifetimes.declare(result);
  return result;
}

ir::Buffer Builder::tensor_at(std::string name, const Expr& address, std::vector<Expr> shape, DType dtype,
                              std::vector<Expr> strides) {
  State& s = *state_;
  ir::Kernel& kernel = s.kernel("a tensor at an address");
  if (!is_integer(address.dtype()) || bits_of(address.dtype()) != 64)
    s.refuse("an address is a 64-bit integer, not {}", name_of(address.dtype()));
  if (bits_of(dtype) < 8) s.refuse("a tensor at an address cannot hold {}", name_of(dtype));
  if (!strides.empty() && strides.size() != shape.size())
    s.refuse("the tensor '{}' has {} axes but {} strides", name, shape.size(), strides.size());
  for (Expr& extent : shape) extent = bind("size", s.integer(extent, "a tensor's size"));
  for (Expr& stride : strides)
    stride = bind("stride", cast(s.integer(stride, "a tensor's stride"), DType::Int64));
  if (strides.empty()) strides = ir::contiguous_strides(shape);
  const auto declared = [&](std::vector<Expr> extents, std::vector<Expr> steps) -> ir::Buffer {
    return std::make_shared<ir::BufferNode>(
        ir::BufferNode{name, dtype, ir::Space::Global, std::move(extents), std::move(steps), -1, s.where});
  };
  ir::Buffer tensor = declared(shape, strides);
  const Expr start = bind(name + "_address", cast(address, DType::Int64));
  add(ir::Assert{start % bytes_of(dtype) == 0, "an address is not a multiple of its element's size"});
  // Its storage is all of memory, as one array that starts at address 0.
  ir::TensorAnnotation& annotation = annotation_of(tensor, kernel);
  annotation.storage = declared({ir::constant(INT64_MAX, DType::Int64)}, {ir::constant(1, DType::Int64)});
  annotation.place = {start / bytes_of(dtype)};
  for (const Expr& stride : strides)
    annotation.place[0] =
        annotation.place[0] + stride * annotation.indices.emplace_back(ir::variable("index", DType::Int64));
  s.lifetimes.declare(tensor);
  return tensor;
}

void Builder::annotate_tensor(const ir::Buffer& tensor, const IndexFunction& place) {
  State& s = *state_;
  require_contiguous(tensor, "a layout", s.where);
  ir::TensorAnnotation& annotation = annotation_of(tensor, s.kernel("annotate_layout"));
  if (annotation.storage) s.refuse("'{}' has a layout already; give it only one", tensor->name);
  for (const Expr& extent : tensor->shape)
    annotation.indices.push_back(ir::variable("index", extent->type, {0, extent->bounds.max - 1}));
  for (const Expr& index : place(annotation.indices)) annotation.place.push_back(ir::settle(index));
  annotation.storage = permuted(annotation, s.where);
  if (annotation.storage) {
    annotation.place.clear();
  } else {
    annotation.storage = rearranged(annotation, s.where);
  }
}

void Builder::annotate_safe_value(const ir::Buffer& tensor, const Expr& value) {
  State& s = *state_;
  const Expr outside = cast(value, tensor->dtype);
  if (tensor->space != ir::Space::Global || outside->op != ir::Op::Constant) {
    s.refuse("a safe value is a constant for a tensor, but '{}' is given {}", tensor->name,
             ir::to_text(value));
  }
  annotation_of(tensor, s.kernel("annotate_safe_value")).outside = outside;
}

}  // namespace tilewright::lang
