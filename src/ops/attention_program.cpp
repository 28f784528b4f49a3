#include "ops/attention_program.h"

#include <limits>

#include "tilewright/language.h"

namespace tilewright::ops {
namespace {

namespace T = lang;

T::Buffer declare(const std::string& name, const std::vector<Expr>& shape, DType type, Strides known) {
  if (known == Strides::Packed) return T::tensor(name, shape, type);
  const auto stride = [&](const char* axis) { return T::dynamic_stride(name + "_" + axis + "_stride"); };
  return T::tensor(
      name, shape, type,
      {stride("batch"), stride("head"), stride("row"), known == Strides::Rows ? Expr(1) : stride("column")});
}

/// A softmax over rows that arrive a tile at a time. It works in powers of two.
class RunningSoftmax {
 public:
  RunningSoftmax(const T::Buffer& scores, float factor)
      : scores_(scores),
        factor_(factor),
        peak_(column("peak")),
        shrink_(column("shrink")),
        total_(column("total")) {
    // A finite peak keeps a tile of minus infinities from giving NaN.
    T::fill(peak_, std::numeric_limits<float>::lowest());
    T::clear(total_);
  }

  /// Replaces the scores with their powers, relative to the largest so far.
  void exponentiate() const {
    const T::Buffer largest = column("largest");
    const T::Buffer sum = column("sum");
    T::reduce_max(scores_, largest);
    T::parallel(peak_.shape(), [&](const Expr& i) {
      const Expr peak = T::let("new_peak", max(peak_(i), largest(i) * factor_));
      shrink_(i) = exp2(peak_(i) - peak);
      peak_(i) = peak;
    });
    T::parallel(scores_.shape(), [&](const Expr& i, const Expr& j) {
      scores_(i, j) = exp2(fma(scores_(i, j), factor_, -peak_(i)));
    });
    T::reduce_sum(scores_, sum);
    T::parallel(peak_.shape(), [&](const Expr& i) { total_(i) = fma(total_(i), shrink_(i), sum(i)); });
  }

  /// Brings a sum over the earlier tiles to the latest one's peak.
  void rescale(const T::Buffer& sum) const {
    T::parallel(sum.shape(), [&](const Expr& i, const Expr& j) { sum(i, j) *= shrink_(i); });
  }

  /// One over each row's total, or zero for a row with no keys.
  T::Buffer normalisers() const {
    T::Buffer inverse = column("inverse");
    T::parallel(inverse.shape(),
                [&](const Expr& i) { inverse(i) = if_then_else(total_(i) == 0.0, 0.0, 1.0 / total_(i)); });
    return inverse;
  }

 private:
  T::Buffer column(const std::string& name) const {
    return T::alloc_fragment(name, {scores_.shape()[0]}, DType::Float32);
  }

  T::Buffer scores_;
  float factor_;
  T::Buffer peak_;
  T::Buffer shrink_;
  T::Buffer total_;
};

/// Hides the columns of row i from `visible(i)` on. Row 0 sees fewest, and most tiles hide nothing.
void mask(const T::Buffer& scores, const std::function<Expr(const Expr&)>& visible) {
  T::if_then(visible(0) < scores.shape()[1], [&] {
    T::parallel(scores.shape(), [&](const Expr& i, const Expr& j) {
      scores(i, j) = if_then_else(j < visible(i), scores(i, j), -infinity(DType::Float32));
    });
  });
}

}  // namespace

Program attention_program(const AttentionProblem& problem, const AttentionConfig& config) {
  return T::program("attention", [&] {
    const DType type = problem.type;
    const Expr batches = T::dynamic("batch");
    const Expr key_heads = T::dynamic("key_heads");
    const Expr heads = key_heads * problem.group;
    const Expr queries = T::dynamic("queries");
    const Expr keys = T::dynamic("keys");
    const T::Buffer q = declare("q", {batches, heads, queries, problem.key_dim}, type, problem.q);
    const T::Buffer k = declare("k", {batches, key_heads, keys, problem.key_dim}, type, problem.k);
    const T::Buffer v = declare("v", {batches, key_heads, keys, problem.value_dim}, type, problem.v);
    const T::Buffer out = declare("out", {batches, heads, queries, problem.value_dim}, type, problem.out);
    // Only a positive factor keeps the order of the scores, and a masked one infinite. Others come first.
    const bool scales_first = problem.factor < std::numeric_limits<float>::min();

    const auto block = [&](const Expr& bx, const Expr& head, const Expr& batch) {
      const Expr row = bx * config.queries;
      const T::Buffer q_tile = T::alloc_shared("q_tile", {config.queries, config.key_width}, type);
      const T::Buffer k_tile = T::alloc_shared("k_tile", {config.keys, config.key_width}, type);
      const T::Buffer v_tile = T::alloc_shared("v_tile", {config.keys, config.value_width}, type);
      const T::Buffer scores = T::alloc_fragment("scores", {config.queries, config.keys}, DType::Float32);
      const T::Buffer weights = T::alloc_fragment("weights", scores.shape(), type);
      const T::Buffer mix = T::alloc_fragment("mix", {config.queries, config.value_width}, DType::Float32);

      T::copy(q.at({batch, head, row, 0}), q_tile);
      const RunningSoftmax softmax(scores, scales_first ? 1 : problem.factor);
      T::clear(mix);
      const Expr seen = problem.causal ? min(min(keys, queries), row + config.queries) : keys;
      T::pipelined(ceildiv(seen, config.keys), config.stages, [&](const Expr& step) {
        const Expr first = step * config.keys;
        T::copy(k.at({batch, head / problem.group, first, 0}), k_tile);
        T::copy(v.at({batch, head / problem.group, first, 0}), v_tile);
        T::gemm(q_tile, k_tile, scores,
                {.transpose_b = true, .policy = GemmWarpPolicy::FullRow, .clear_accum = true});
        if (scales_first)
          T::parallel(scores.shape(), [&](const Expr& i, const Expr& j) { scores(i, j) *= problem.factor; });
        mask(scores, [&](const Expr& i) { return (problem.causal ? min(keys, row + i + 1) : keys) - first; });
        softmax.exponentiate();
        softmax.rescale(mix);
        T::copy(scores, weights);
        T::gemm(weights, v_tile, mix, {.policy = GemmWarpPolicy::FullRow});
      });

      const T::Buffer inverse = softmax.normalisers();
      T::parallel(mix.shape(), [&](const Expr& i, const Expr& j) {
        out.at({batch, head, row + i, j}) = mix(i, j) * inverse(i);
      });
    };
    T::kernel({ceildiv(queries, config.queries), heads, batches}, config.threads, block);
  });
}

}  // namespace tilewright::ops
