// What a plan is, and the shapes that follow from it.
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "ops/packing/tiling.h"
#include "support/diagnostics.h"

namespace tilewright::packing {
namespace {

constexpr std::array kRoles{Role::Lhs, Role::Rhs, Role::Acc};
constexpr int kMaxUnroll = 64;
/// Leaves room for padding in 32-bit indices.
constexpr int64_t kMaxSize = int64_t{1} << 30;
constexpr double kMaxElements = 0x1p52;

const arch::Instruction& find_packable(const arch::Target& target, DType dtype, std::string_view name) {
  std::vector<std::string_view> names;
  for (const arch::Instruction* record : packable_instructions(target, dtype)) {
    if (record->name == name) return *record;
    names.push_back(record->name);
  }
  fail<ArgumentError>("{} packs {} for {}, not for '{}'", target.name, name_of(dtype),
                      fmt::join(names, " or "), name);
}

std::string factors_text(const Factors& f) {
  return fmt::format("unroll m {}, n {}, k {} on {} x {} subgroups", f.unroll_m, f.unroll_n, f.unroll_k,
                     f.subgroups_m, f.subgroups_n);
}

void check_factors(const Factors& f, const arch::Target& target) {
  const auto [least, most] = std::minmax({f.unroll_m, f.unroll_n, f.unroll_k, f.subgroups_m, f.subgroups_n});
  const int subgroups = target.max_threads / target.lanes;
  if (least >= 1 && most <= kMaxUnroll && f.subgroups_m * f.subgroups_n <= subgroups) return;
  fail<ArgumentError>("a plan cannot {}: each factor is from 1 to {}, and {} has at most {} subgroups",
                      factors_text(f), kMaxUnroll, target.name, subgroups);
}

void check_sizes(const Shape& shape) {
  double elements = 1;
  for (const int64_t size : shape) {
    if (size < 0 || size > kMaxSize)
      fail<ArgumentError>("packing takes sizes from 0 to {}, but the shape is {}", kMaxSize, shape);
    elements *= static_cast<double>(std::max<int64_t>(size, 1));
  }
  if (elements > kMaxElements) fail<ArgumentError>("no memory can hold a tensor of shape {}", shape);
}

}  // namespace

std::string_view name_of(Role role) {
  constexpr std::array<std::string_view, 3> kNames{"lhs", "rhs", "acc"};
  return kNames.at(static_cast<size_t>(role));
}

Role parse_role(std::string_view name) {
  for (const Role role : kRoles) {
    if (name_of(role) == name) return role;
  }
  fail<ArgumentError>("unknown role '{}'; the roles are lhs [M, K], rhs [K, N] and acc [M, N]", name);
}

Plan::Plan(const std::string& target, DType dtype, std::string_view instruction, const Factors& factors) {
  const arch::Target& record = arch::find_target(arch::find_target(target).name);
  State state{&record, &find_packable(record, dtype, instruction), dtype, factors};
  check_factors(factors, record);
  for (const Role role : kRoles)
    state.tilings.at(static_cast<size_t>(role)) = derive_tiling(*state.instruction, factors, role);
  state.text = fmt::format("{} {}: {}, {}", record.name, name_of(dtype), instruction, factors_text(factors));
  state_ = std::make_shared<const State>(std::move(state));
}

const std::string& Plan::target() const { return state_->target->name; }
const std::string& Plan::instruction() const { return state_->instruction->name; }
const Factors& Plan::factors() const { return state_->factors; }
DType Plan::dtype(Role role) const { return role == Role::Acc ? state_->instruction->d_type : state_->dtype; }
const Shape& Plan::inner_shape(Role role) const { return tiling_of(*this, role).inner_shape; }
std::string Plan::text() const { return state_->text; }
bool Plan::operator==(const Plan& other) const { return state_->text == other.state_->text; }

std::array<int64_t, 3> Plan::tile() const {
  const Tiling& acc = tiling_of(*this, Role::Acc);
  return {acc.rows(), acc.columns(), tiling_of(*this, Role::Lhs).columns()};
}

bool Plan::packs_like(const Plan& other, Role role) const {
  return dtype(role) == other.dtype(role) && tiling_of(*this, role).layout == tiling_of(other, role).layout;
}

Shape Plan::packed_shape(Role role, const Shape& shape) const {
  if (shape.size() < 2) {
    fail<ArgumentError>("an {} is a matrix or a batch of them, so it cannot have shape {}", name_of(role),
                        shape);
  }
  check_sizes(shape);
  const Tiling& tiling = tiling_of(*this, role);
  Shape packed = shape;
  if (role == Role::Rhs) std::swap(packed.end()[-2], packed.back());
  packed.end()[-2] = ceil_div(packed.end()[-2], tiling.rows());
  packed.back() = ceil_div(packed.back(), tiling.columns());
  packed.insert(packed.end(), tiling.inner_shape.begin(), tiling.inner_shape.end());
  check_sizes(packed);
  return packed;
}

Shape Plan::padded_shape(Role role, const Shape& packed) const {
  const Tiling& tiling = tiling_of(*this, role);
  const Shape& inner = tiling.inner_shape;
  if (packed.size() < inner.size() + 2 || !std::equal(inner.rbegin(), inner.rend(), packed.rbegin())) {
    fail<ArgumentError>("a packed {} has shape [..., tiles, tiles, {}] under the plan ({}), not {}",
                        name_of(role), fmt::join(inner, ", "), text(), packed);
  }
  check_sizes(packed);
  Shape shape(packed.begin(), packed.end() - std::ssize(inner));
  shape.end()[-2] *= tiling.rows();
  shape.back() *= tiling.columns();
  if (role == Role::Rhs) std::swap(shape.end()[-2], shape.back());
  return shape;
}

Shape Plan::product_shape(const Shape& lhs, const Shape& rhs) {
  const bool multiply = lhs.size() >= 2 && rhs.size() >= 2 && lhs.back() == rhs.end()[-2] &&
                        (lhs.size() == 2 || rhs.size() == 2 ||
                         std::equal(lhs.begin(), lhs.end() - 2, rhs.begin(), rhs.end() - 2));
  if (!multiply) {
    fail<ArgumentError>(
        "matmul needs lhs [..., M, K] and rhs [..., K, N], with the same batch or one with none, but they "
        "hold "
        "{} and {}",
        lhs, rhs);
  }
  Shape shape = lhs.size() == 2 ? rhs : lhs;
  shape.end()[-2] = lhs.end()[-2];
  shape.back() = rhs.back();
  return shape;
}

}  // namespace tilewright::packing
