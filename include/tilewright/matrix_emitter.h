#pragma once

#include <memory>
#include <string>

#include "tilewright/language.h"

// Matrix instructions for per-thread code. docs/per-thread-code.md gives the semantics.
namespace tilewright::lang {

class WarpProduct;

struct MatrixEmitterOptions {
  /// Whose instructions to use. The kernel compiles for any target that has the chosen one.
  std::string target = "sm_90a";
  DType a_type = DType::Float16;
  DType b_type = DType::Float16;
  DType accumulator_type = DType::Float32;
  /// A is stored [K, M] rather than [M, K], and B [N, K] rather than [K, N].
  bool transpose_a = false;
  bool transpose_b = false;
  /// The block's warps form a grid, in which the index along M varies fastest.
  int warps_m = 2;
  int warps_n = 2;
  /// Each warp's share of the result, in multiples of `tile` elements.
  int warp_tile_m = 16;
  int warp_tile_n = 16;
  /// How many times the usual depth one step takes.
  int k_pack = 1;
  /// The side of the square tiles that make up a warp's share: 16, or on CDNA 32.
  int tile = 16;
  /// The instruction's K, which is then the usual depth. 0 leaves it to the emitter.
  int instruction_k = 0;
  /// The operand is stored as [tiles down, tiles across, rows, columns], in tiles of `tile` by one step.
  bool preshuffled_a = false;
  bool preshuffled_b = false;
};

/// Adds the loads, matrix instructions and stores of a block's product to the program, one step of K at a
/// time. The program owns the registers: flat arrays from alloc_local. The result
/// may also be a fragment of the block's shape, which then takes the emitter's layout.
class MatrixEmitter {
 public:
  /// Throws CompileError if the target has no instruction for the types.
  explicit MatrixEmitter(const MatrixEmitterOptions& options, Here here = Here::current());

  /// What the block must have.
  int threads() const;
  /// How much of K one step takes.
  int step_k() const;
  /// The sizes of each thread's arrays.
  int a_slots() const;
  int b_slots() const;
  int c_slots() const;

  /// Loads the step that starts at element `k` of the tile's K axis, and at `row` of M or `column` of N.
  void load_a(const Buffer& registers, const Reference& tile, const Expr& k, const Expr& row = 0,
              Here here = Here::current()) const;
  void load_b(const Buffer& registers, const Reference& tile, const Expr& k, const Expr& column = 0,
              Here here = Here::current()) const;
  /// c += a @ b, for one step.
  void multiply(const Buffer& a, const Buffer& b, const Buffer& c, Here here = Here::current()) const;
  /// Converts and stores the block's result, from (`row`, `column`) of a tensor or a shared tile. A shared
  /// tile may also have the shape [M / tile, N / tile, tile, tile].
  void store(const Buffer& c, const Reference& target, const Expr& row = 0, const Expr& column = 0,
             Here here = Here::current()) const;

 private:
  std::shared_ptr<const WarpProduct> product_;
};

}  // namespace tilewright::lang
