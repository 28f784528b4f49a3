// Reduces pack and unpack, for any role, batch and strides, to relayouts.
#include <fmt/core.h>

#include <cstddef>
#include <cstdlib>
#include <utility>

#include "compiler/options.h"
#include "numeric/dtype.h"
#include "ops/packing/kernels.h"
#include "ops/packing/operands.h"
#include "ops/packing/relayout.h"
#include "ops/packing/tiling.h"

namespace tilewright::packing {
namespace {

DType unsigned_like(DType type) {
  switch (bits_of(type)) {
    case 8: return DType::UInt8;
    case 16: return DType::UInt16;
    case 32: return DType::UInt32;
    default: return DType::UInt64;
  }
}

void transpose(TensorView& matrices) {
  std::swap(matrices.shape.end()[-2], matrices.shape.back());
  std::swap(matrices.strides.end()[-2], matrices.strides.back());
}

/// The stride of an axis with one element says nothing.
bool is_column_major(const TensorView& matrices) {
  if (matrices.shape.end()[-2] == 1 || matrices.shape.back() == 1) return matrices.shape.back() == 1;
  return std::abs(matrices.strides.end()[-2]) < std::abs(matrices.strides.back());
}

TensorView advanced(TensorView tensor, int64_t steps) {
  tensor.data = static_cast<std::byte*>(tensor.data) + steps * tensor.strides[0] * bytes_of(tensor.dtype);
  return tensor;
}

TensorView without_first_axis(TensorView tensor) {
  tensor.shape.erase(tensor.shape.begin());
  tensor.strides.erase(tensor.strides.begin());
  return tensor;
}

using Visit = std::function<void(const TensorView& plain, const TensorView& tiles)>;

/// Cuts `plain` into tensors with one batch axis: a single one, if its strides allow.
void for_each_batch(TensorView plain, TensorView tiles, const Visit& visit) {
  if (plain.shape.size() == 2) {
    plain.shape.insert(plain.shape.begin(), 1);
    plain.strides.insert(plain.strides.begin(), 0);
  }
  while (plain.shape.size() > 3 && plain.strides[0] == plain.strides[1] * plain.shape[1]) {
    plain.shape[1] *= plain.shape[0];
    plain = without_first_axis(plain);
  }
  if (plain.shape.size() == 3) return visit(plain, tiles);
  tiles.shape[0] /= plain.shape[0];
  for (int64_t i = 0; i < plain.shape[0]; ++i)
    for_each_batch(without_first_axis(advanced(plain, i)), advanced(tiles, i * tiles.shape[0]), visit);
}

Visit runner(const Plan& plan, const Relayout& relayout, Device device, const PackOptions& options) {
  const ops::MatmulOptions where{.executor = options.executor.empty() ? "auto" : options.executor};
  if (!device.is_gpu() && compiler::parse_executor(where.executor) == compiler::Executor::Auto)
    return
        [&](const TensorView& plain, const TensorView& tiles) { relayout_on_host(relayout, plain, tiles); };
  // A GPU can pack for any target.
  const bool visits_gpu = !device.is_gpu() && where.executor == "gpu";
  const arch::Target& target = visits_gpu ? compiler::choose_target(nullptr, compiler::Executor::Gpu, device)
                                          : target_of_call(plan, where, device);
  const std::string key = fmt::format("relayout {} {} {} {} {}", relayout.tile.text(), name_of(relayout.bits),
                                      relayout.packs, relayout.columns_first, relayout.dense_rows);
  const Kernel kernel = cached_kernel(key, target, where, [&] { return relayout_program(relayout); });
  return [kernel, stream = options.stream](const TensorView& plain, const TensorView& tiles) {
    kernel({plain, tiles}, {.stream = stream});
  };
}

void rearrange(const Plan& plan, Role role, bool packs, TensorView plain, TensorView tiles,
               const PackOptions& options) {
  Relayout relayout{tiling_of(plan, role).layout, unsigned_like(plain.dtype), packs};
  if (role == Role::Rhs) transpose(plain);
  if (is_column_major(plain)) {
    transpose(plain);
    relayout.tile = transposed(relayout.tile);
    relayout.columns_first = true;
  }
  relayout.dense_rows = plain.strides.back() == 1 || plain.shape.back() <= 1;
  plain.dtype = tiles.dtype = relayout.bits;
  const Visit run = runner(plan, relayout, plain.device, options);
  if (product(plain.shape) != 0) for_each_batch(plain, tiles, run);
}

}  // namespace

void Plan::pack(const TensorView& source, Role role, const TensorView& packed,
                const PackOptions& options) const {
  check_dtype(*this, role, source, "source");
  const TensorView tiles = as_tiles(*this, role, source.shape, packed, "out");
  const TensorView plain = checked_view(source, "source");
  check_output(tiles, "out", plain, "source");
  rearrange(*this, role, true, plain, tiles, options);
}

void Plan::unpack(const TensorView& packed, Role role, const TensorView& out,
                  const PackOptions& options) const {
  const TensorView tiles = as_tiles(*this, role, out.shape, packed, "packed");
  check_dtype(*this, role, out, "out");
  const TensorView plain = checked_view(out, "out");
  check_output(plain, "out", tiles, "packed");
  rearrange(*this, role, false, plain, tiles, options);
}

}  // namespace tilewright::packing
