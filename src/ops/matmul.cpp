#include <fmt/format.h>

#include <map>
#include <mutex>

#include "compiler/options.h"
#include "numeric/dtype.h"
#include "ops/matmul_cost.h"
#include "ops/matmul_operands.h"
#include "support/diagnostics.h"
#include "tilewright/ops.h"

namespace tilewright::ops {
namespace {

using enum DType;

void check_matrix(const TensorView& matrix, std::string_view name) {
  if (matrix.shape.size() != 2) {
    fail<ArgumentError>("matmul takes matrices, but '{}' has shape [{}]", name,
                        fmt::join(matrix.shape, ", "));
  }
  if (!matrix.strides.empty() && matrix.strides.size() != 2) {
    fail<ArgumentError>("'{}' has 2 axes but {} strides", name, matrix.strides.size());
  }
  for (const int64_t size : matrix.shape) {
    if (size < 0 || size > INT32_MAX)
      fail<ArgumentError>("matmul takes sizes from 0 to {}, but '{}' has {}", INT32_MAX, name, size);
  }
}

bool is_byte_integer(DType type) { return type == Int8 || type == UInt8; }

void check_input_types(DType a, DType b) {
  const bool plain = a == b && (a == Float16 || a == BFloat16 || a == Float32 || a == Float64);
  if (plain || (is_fp8(a) && is_fp8(b)) || (is_byte_integer(a) && is_byte_integer(b))) return;
  fail<ArgumentError>(
      "matmul takes two operands of float16, bfloat16, float32 or float64, two fp8 ones or two 8-bit integer "
      "ones, "
      "but 'a' has dtype {} and 'b' has dtype {}",
      name_of(a), name_of(b));
}

}  // namespace

void check_shapes(const TensorView& a, const TensorView& b, const std::optional<TensorView>& out) {
  check_matrix(a, "a");
  check_matrix(b, "b");
  if (a.shape[1] != b.shape[0]) {
    fail<ArgumentError>("matmul needs a [M, K] and b [K, N], but 'a' has shape [{}] and 'b' has shape [{}]",
                        fmt::join(a.shape, ", "), fmt::join(b.shape, ", "));
  }
  if (out) check_matrix(*out, "out");
}

DType result_type(DType input, const std::optional<TensorView>& out, const MatmulOptions& options) {
  const DType usual = is_fp8(input) ? BFloat16 : (is_float(input) ? input : Int32);
  const DType type = options.out_dtype.value_or(out ? out->dtype : usual);
  if (out && out->dtype != type) {
    fail<ArgumentError>("out_dtype is {}, but 'out' has dtype {}", name_of(type), name_of(out->dtype));
  }
  if (!is_float(type) && (is_float(input) || (type != Int32 && type != Int64))) {
    fail<ArgumentError>("a product of {} does not fit in an 'out' of dtype {}; use {}", name_of(input),
                        name_of(type), name_of(usual));
  }
  return type;
}

Order order_of(const TensorView& matrix, Order preferred) {
  const auto& shape = matrix.shape;
  const bool row_major = matrix.strides.empty() || matrix.strides[1] == 1 || shape[1] <= 1;
  const bool column_major = (matrix.strides.empty() ? shape[1] : matrix.strides[0]) == 1 || shape[0] <= 1;
  if (row_major && column_major)
    return shape[0] == shape[1] ? preferred : (shape[1] > shape[0] ? Order::RowMajor : Order::ColumnMajor);
  if (row_major) return Order::RowMajor;
  return column_major ? Order::ColumnMajor : Order::Strided;
}

namespace {

struct Recipe {
  MatmulProblem problem;
  MatmulConfig config;
  bool allocates = false;
  const arch::Target* target = nullptr;
  compiler::Executor executor{};
  std::string chip;

  auto operator<=>(const Recipe&) const = default;  // NOLINT(modernize-use-nullptr)
};

Kernel kernel_for(const Recipe& recipe, const std::string& executor) {
  static std::mutex mutex;
  // Never destroyed: the driver may be gone by the time that statics are.
  static auto& kernels = *new std::map<Recipe, Kernel>;
  {
    const std::lock_guard lock(mutex);
    if (const auto found = kernels.find(recipe); found != kernels.end()) return found->second;
  }
  const std::string& with_features = recipe.target->offload_arch;
  CompileOptions options{with_features.empty() ? recipe.target->name : with_features, executor, recipe.chip};
  if (recipe.target->has(arch::Feature::Clusters)) options.schedule.cluster = recipe.config.cluster;
  if (recipe.allocates) options.outputs = {-1};
  const Kernel kernel = compile(matmul_program(recipe.problem, recipe.config), options);
  const std::lock_guard lock(mutex);
  return kernels.emplace(recipe, kernel).first->second;
}

}  // namespace

Kernel matmul_kernel(const TensorView& a, const TensorView& b, const std::optional<TensorView>& out,
                     const MatmulOptions& options) {
  check_shapes(a, b, out);
  check_input_types(a.dtype, b.dtype);
  if (options.accumulate && !out) fail<ArgumentError>("accumulate adds to 'out', so 'out' must be given");
  Recipe recipe{
      .allocates = !out, .executor = compiler::parse_executor(options.executor), .chip = options.chip};
  recipe.target = &compiler::choose_target(compiler::parse_target(options.target), recipe.executor, a.device);
  recipe.problem = {
      .a = {a.dtype, order_of(a, Order::RowMajor)},
      .b = {b.dtype, order_of(b, Order::ColumnMajor)},
      .out = {result_type(a.dtype, out, options), out ? order_of(*out, Order::RowMajor) : Order::Packed},
      .accumulate = options.accumulate,
      .exact = a.dtype == Float32 && !options.tf32,
      .promote = is_fp8(a.dtype) && !options.fast_accum && recipe.target->vendor == arch::Vendor::Nvidia};
  recipe.config = choose_matmul_config(recipe.problem, a.shape[0], b.shape[1], a.shape[1], *recipe.target);
  return kernel_for(recipe, options.executor);
}

void matmul(const TensorView& a, const TensorView& b, const TensorView& out, const MatmulOptions& options,
            void* stream) {
  matmul_kernel(a, b, out, options)({a, b, out}, {.stream = stream});
}

}  // namespace tilewright::ops
