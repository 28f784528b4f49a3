#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numbers>

#include "compiler/options.h"
#include "numeric/dtype.h"
#include "ops/attention_cost.h"
#include "ops/recipes.h"
#include "support/diagnostics.h"
#include "tilewright/ops.h"

namespace tilewright::ops {
namespace {

enum Axis { kBatch, kHeads, kSequence, kDim };

constexpr int64_t kMostSize = int64_t{1} << 30;
constexpr int64_t kMostDim = 256;

void check_tensor(const TensorView& tensor, std::string_view name, DType type) {
  if (tensor.shape.size() != 4) {
    fail<ArgumentError>("attention takes [batch, heads, sequence, dim] tensors, but '{}' has shape [{}]",
                        name, fmt::join(tensor.shape, ", "));
  }
  if (!tensor.strides.empty() && tensor.strides.size() != 4)
    fail<ArgumentError>("'{}' has 4 axes but {} strides", name, tensor.strides.size());
  if (tensor.dtype != DType::Float16 && tensor.dtype != DType::BFloat16)
    fail<ArgumentError>("attention takes float16 or bfloat16, but '{}' has dtype {}", name,
                        name_of(tensor.dtype));
  if (tensor.dtype != type) {
    fail<ArgumentError>("'{}' has dtype {}, but must have that of 'q', {}", name, name_of(tensor.dtype),
                        name_of(type));
  }
  for (const int64_t size : tensor.shape) {
    if (size < 0 || size > kMostSize)
      fail<ArgumentError>("attention takes sizes from 0 to {}, but '{}' has {}", kMostSize, name, size);
  }
  if (tensor.shape[kDim] < 1 || tensor.shape[kDim] > kMostDim)
    fail<ArgumentError>("attention takes head sizes from 1 to {}, but '{}' has {}", kMostDim, name,
                        tensor.shape[kDim]);
}

void check_shape(const TensorView& tensor, std::string_view name, const std::vector<int64_t>& shape,
                 std::string_view rule) {
  if (tensor.shape == shape) return;
  fail<ArgumentError>("'{}' must have {}, so shape [{}], but has [{}]", name, rule, fmt::join(shape, ", "),
                      fmt::join(tensor.shape, ", "));
}

void check_operands(const TensorView& q, const TensorView& k, const TensorView& v,
                    const std::optional<TensorView>& out) {
  check_tensor(q, "q", q.dtype);
  check_tensor(k, "k", q.dtype);
  check_tensor(v, "v", q.dtype);
  check_shape(k, "k", {q.shape[kBatch], k.shape[kHeads], k.shape[kSequence], q.shape[kDim]},
              "the batch and head size of 'q'");
  check_shape(v, "v", {k.shape[kBatch], k.shape[kHeads], k.shape[kSequence], v.shape[kDim]},
              "the batch, heads and length of 'k'");
  if (!out) return;
  check_tensor(*out, "out", q.dtype);
  check_shape(*out, "out", {q.shape[kBatch], q.shape[kHeads], q.shape[kSequence], v.shape[kDim]},
              "the batch, heads and length of 'q' and the head size of 'v'");
}

int group_of(int64_t heads, int64_t key_heads) {
  if (heads == key_heads) return 1;
  if (key_heads == 0 || heads < key_heads || heads % key_heads != 0) {
    fail<ArgumentError>(
        "each head of 'k' serves an equal group of those of 'q', but 'k' has {} and 'q' has {}; the axes are "
        "[batch, heads, sequence, dim]",
        key_heads, heads);
  }
  return static_cast<int>(heads / key_heads);
}

float factor_of(std::optional<double> given, int64_t dim) {
  constexpr double kMostScale = 1e38;
  const double scale = given.value_or(1 / std::sqrt(static_cast<double>(dim)));
  if (!(std::abs(scale) <= kMostScale))
    fail<ArgumentError>("the scale must lie between {} and {}, but is {}", -kMostScale, kMostScale, scale);
  return static_cast<float>(scale * std::numbers::log2e);
}

Strides strides_of(const TensorView& tensor) {
  return tensor.strides.empty() || tensor.strides[kDim] == 1 ? Strides::Rows : Strides::Any;
}

struct Recipe {
  AttentionProblem problem;
  bool allocates = false;
  const arch::Target* target = nullptr;
  compiler::Executor executor{};
  std::string chip;

  auto operator<=>(const Recipe&) const = default;  // NOLINT(modernize-use-nullptr)
};

Kernel build(const Recipe& recipe, const std::string& executor) {
  CompileOptions options = options_for(recipe, executor);
  options.fast_math = true;
  // The compiler leaves blocks of unequal work to the hardware, but a triangle's pair up evenly.
  if (recipe.target->has(arch::Feature::TensorCopy)) options.schedule.persistent = true;
  const AttentionConfig config = choose_attention_config(recipe.problem, *recipe.target);
  return compile(attention_program(recipe.problem, config), options);
}

}  // namespace

Kernel attention_kernel(const TensorView& q, const TensorView& k, const TensorView& v,
                        const std::optional<TensorView>& out, const AttentionOptions& options) {
  check_operands(q, k, v, out);
  Recipe recipe{
      .allocates = !out, .executor = compiler::parse_executor(options.executor), .chip = options.chip};
  recipe.target = &compiler::choose_target(compiler::parse_target(options.target), recipe.executor, q.device);
  recipe.problem = {.type = q.dtype,
                    .key_dim = static_cast<int>(q.shape[kDim]),
                    .value_dim = static_cast<int>(v.shape[kDim]),
                    .group = group_of(q.shape[kHeads], k.shape[kHeads]),
                    .causal = options.causal,
                    .factor = factor_of(options.scale, q.shape[kDim]),
                    .q = strides_of(q),
                    .k = strides_of(k),
                    .v = strides_of(v),
                    .out = out ? strides_of(*out) : Strides::Packed};
  return remembered(recipe, [&] { return build(recipe, options.executor); });
}

void attention(const TensorView& q, const TensorView& k, const TensorView& v, const TensorView& out,
               const AttentionOptions& options, void* stream) {
  attention_kernel(q, k, v, out, options)({q, k, v, out}, {.stream = stream});
}

}  // namespace tilewright::ops
