#pragma once

#include "tilewright/language.h"

// What a block does together, beyond copies, products and the common reductions. docs/collectives.md gives
// the semantics.
namespace tilewright::lang {

void reduce_bitand(const Reference& source, const Reference& target, ReduceOptions options = {},
                   Here here = Here::current());
void reduce_bitor(const Reference& source, const Reference& target, ReduceOptions options = {},
                  Here here = Here::current());
void reduce_bitxor(const Reference& source, const Reference& target, ReduceOptions options = {},
                   Here here = Here::current());

struct ScanOptions {
  int axis = 0;
  bool reverse = false;
};
/// Inclusive. The source and the target may be one region.
void cumsum(const Reference& source, const Reference& target, ScanOptions options = {},
            Here here = Here::current());
void cummax(const Reference& source, const Reference& target, ScanOptions options = {},
            Here here = Here::current());

enum class ReducerOp { Sum, Max, Min, BitAnd, BitOr, BitXor };
/// A fragment that starts as the operation's identity, and that many iterations of a parallel loop may
/// update.
Buffer alloc_reducer(std::string name, const std::vector<Expr>& shape, DType type, ReducerOp op,
                     Here here = Here::current());
void reducer_update(const Reference& element, const Expr& value, Here here = Here::current());

/// Swaps the last two axes.
void transpose(const Reference& source, const Reference& target, Here here = Here::current());

/// A square convolution window.
struct Window {
  int size = 1;
  int stride = 1;
  int dilation = 1;
  int padding = 0;
};
/// Fills `tile` with tile (`row_step`, `column_step`) of the unfolded [batch, height, width, channels] image.
void im2col(const Buffer& image, const Reference& tile, const Expr& row_step, const Expr& column_step,
            Window window, Here here = Here::current());

/// Runs `body` at every `workers`-th point of `domain` from number `worker`. The points are numbered in bands
/// that are `band` wide along the last axis.
void persistent(const std::vector<Expr>& domain, const Expr& workers, const Expr& worker, int band,
                const Body& body, Here here = Here::current());

}  // namespace tilewright::lang
