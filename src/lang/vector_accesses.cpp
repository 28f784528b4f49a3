// The builder's operations on vectors. A vector's lanes are scalar loads until a statement uses them; a
// vectorized loop then moves all the lanes between memory and a thread's own array.
#include <algorithm>

#include "ir/printer.h"
#include "lang/builder_state.h"
#include "tilewright/vector.h"

namespace tilewright::lang {
namespace {

using ir::Op;

bool is_memory(const ir::Buffer& buffer) {
  return buffer->space == ir::Space::Global || buffer->space == ir::Space::Shared;
}

std::vector<Expr> with_lane(std::vector<Expr> indices, const Expr& lane) {
  indices.push_back(lane);
  return indices;
}

/// Of a buffer that could hold vectors; otherwise 0.
int lanes_of(const ir::Buffer& buffer) {
  const int64_t lanes = buffer->rank() > 0 ? ir::as_integer(buffer->shape.back()).value_or(0) : 0;
  return lanes <= 16 && is_power_of_two(lanes) ? static_cast<int>(lanes) : 0;
}

/// Loads from memory, at a constant lane, that no condition guards.
void add_lane_loads(const Expr& e, std::vector<Expr>& loads) {
  if (e->op == Op::Load) {
    if (is_memory(e->buffer) && lanes_of(e->buffer) > 1 && ir::as_integer(e->args.back())) loads.push_back(e);
    return;
  }
  const bool is_lazy = e->op == Op::Select || e->op == Op::And || e->op == Op::Or;
  for (size_t i = 0; i < (is_lazy ? 1 : e->args.size()); ++i) add_lane_loads(e->args[i], loads);
}

/// Whether `e` loads that lane of the vector that `load` reads.
bool loads_lane(const Expr& e, const Expr& load, int lane) {
  return e->op == Op::Load && e->buffer == load->buffer && ir::is_constant(e->args.back(), lane) &&
         std::equal(e->args.begin(), e->args.end() - 1, load->args.begin(), ir::same);
}

/// A load from some vector whose every lane `values` reads.
std::optional<Expr> find_whole_vector(const std::vector<Expr>& values) {
  std::vector<Expr> loads;
  for (const Expr& value : values) add_lane_loads(value, loads);
  const auto found = std::ranges::find_if(loads, [&](const Expr& load) {
    for (int lane = 0; lane < lanes_of(load->buffer); ++lane) {
      if (std::ranges::none_of(loads, [&](const Expr& e) { return loads_lane(e, load, lane); })) return false;
    }
    return true;
  });
  return found == loads.end() ? std::nullopt : std::optional(*found);
}

/// Reads whole vectors now, each with one vectorized loop.
std::vector<Expr> with_wide_loads(Builder& builder, std::vector<Expr> values) {
  while (const std::optional<Expr> load = find_whole_vector(values)) {
    const ir::Buffer& buffer = (*load)->buffer;
    const int lanes = lanes_of(buffer);
    std::vector<Expr> indices((*load)->args.begin(), (*load)->args.end() - 1);
    for (Expr& index : indices) index = builder.bind("index", index);
    const ir::Buffer own =
        builder.allocate(buffer->name + "_lanes", ir::Space::Local, {lanes}, buffer->dtype);
    const Expr lane = builder.begin_vectorized(0, lanes, "lane");
    builder.store(own, {lane}, ir::load(buffer, with_lane(indices, lane), INT64_MAX));
    builder.end();
    for (Expr& value : values) {
      value = ir::rewrite(value, [&](const Expr& e) {
        for (int i = 0; i < lanes; ++i) {
          if (loads_lane(e, *load, i)) return builder.load(own, {i});
        }
        return e;
      });
    }
  }
  return values;
}

}  // namespace

ir::Buffer Builder::tensor(std::string name, std::vector<Expr> shape, const VectorType& type,
                           std::vector<Expr> strides, bool output) {
  for (Expr& stride : strides)
    stride = cast(state_->integer(stride, "a tensor's stride"), DType::Int64) * type.lanes();
  if (!strides.empty()) strides.emplace_back(1);
  return tensor(std::move(name), with_lane(std::move(shape), type.lanes()), type.element(),
                std::move(strides), output);
}

ir::Buffer Builder::allocate(std::string name, ir::Space space, const std::vector<Expr>& shape,
                             const VectorType& type) {
  return allocate(std::move(name), space, with_lane(shape, type.lanes()), type.element());
}

Vector Builder::load_vector(const ir::Buffer& buffer, const std::vector<Expr>& indices) {
  if (lanes_of(buffer) == 0 || std::ssize(indices) + 1 != buffer->rank()) {
    state_->refuse(
        "a vector is a last axis of 1, 2, 4, 8 or 16 lanes, named by all the other indices, but '{}' has "
        "shape {} and is given {} indices",
        buffer->name, ir::to_text(buffer->shape), indices.size());
  }
  std::vector<Expr> lanes(lanes_of(buffer));
  for (size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] = load(buffer, with_lane(indices, lane));
  return Vector(std::move(lanes));
}

Vector Builder::bind(const std::string& name, const Vector& value) {
  if (state_->frames.empty()) return value;
  for (const Expr& lane : value.lanes()) state_->lifetimes.check(lane, state_->where);
  std::vector<Expr> lanes = with_wide_loads(*this, value.lanes());
  for (Expr& lane : lanes) lane = bind(name, lane);
  return Vector(std::move(lanes));
}

void Builder::store_vector(const ir::Buffer& buffer, std::vector<Expr> indices, const Vector& value) {
  const VectorType type = load_vector(buffer, indices).type();
  if (value.type().lanes() != type.lanes()) {
    state_->refuse("'{}' holds {}, so it cannot take a {}; use reinterpret, or store single lanes",
                   buffer->name, type.name(), value.type().name());
  }
  // Everything is read before any lane is written.
  for (Expr& index : indices) index = bind("index", index);
  const std::vector<Expr> lanes = bind("value", cast(value, type)).lanes();
  if (!is_memory(buffer) || type.lanes() == 1) {
    for (int lane = 0; lane < type.lanes(); ++lane) store(buffer, with_lane(indices, lane), lanes[lane]);
    return;
  }
  const ir::Buffer own = allocate(buffer->name + "_lanes", ir::Space::Local, {}, type);
  for (int lane = 0; lane < type.lanes(); ++lane) store(own, {lane}, lanes[lane]);
  const Expr lane = begin_vectorized(0, type.lanes(), "lane");
  store(buffer, with_lane(indices, lane), load(own, {lane}));
  end();
}

}  // namespace tilewright::lang
