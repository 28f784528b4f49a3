#pragma once

#include <compare>

#include "tilewright/dtype.h"
#include "tilewright/program.h"

namespace tilewright::ops {

/// What is known of a tensor's strides: that it has no gaps, that its last is 1, or nothing.
enum class Strides { Packed, Rows, Any };

/// What is computed. The batch, the count of key heads, the lengths and other strides are bound at each call.
struct AttentionProblem {
  DType type{};
  int key_dim = 0;
  int value_dim = 0;
  /// Query heads to a key head.
  int group = 1;
  bool causal = false;
  /// The scale times log2(e).
  float factor = 1;
  Strides q{};
  Strides k{};
  Strides v{};
  Strides out{};

  auto operator<=>(const AttentionProblem&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// How it is computed. Tiles are wider than a head whose size they do not suit, and hold zeros there.
struct AttentionConfig {
  int queries = 0;
  int keys = 0;
  int key_width = 0;
  int value_width = 0;
  int threads = 0;
  int stages = 0;
};

/// Takes q, k, v and out.
Program attention_program(const AttentionProblem& problem, const AttentionConfig& config);

}  // namespace tilewright::ops
