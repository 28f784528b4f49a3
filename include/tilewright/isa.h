#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tilewright/dtype.h"

/// Matrix instructions, to look up and to run on the CPU with the hardware's rounding.
namespace tilewright::isa {

struct Options {
  /// Whose rounding to use, such as "h100". Empty means the target's own chip.
  std::string chip;
  /// RDNA's instructions run on 32 or 64 lanes. 0 means the target's own count.
  int lanes = 0;
  /// RDNA's iu8 and iu4 instructions take either sign for each operand. Absent means signed.
  /// f8f6f4 instructions take any fp8, fp6 or fp4 format for each. Absent means float8_e4m3fn.
  std::optional<DType> a_type;
  std::optional<DType> b_type;
};

struct Element {
  int row = 0;
  int column = 0;
  int block = 0;

  bool operator==(const Element&) const = default;
};

/// D (m x n) = A (m x k) B (k x n) + C on one chip. Copies are cheap, and every method is thread-safe.
class Instruction {
 public:
  /// The vendor's spelling.
  const std::string& name() const;
  const std::string& chip() const;
  int m() const;
  int n() const;
  int k() const;
  /// How many independent products it computes.
  int blocks() const;
  /// How many threads issue it together.
  int lanes() const;
  DType a_type() const;
  DType b_type() const;
  /// Also C's type.
  DType d_type() const;
  /// How many elements of K share a float8_e8m0fnu scale, or 0 if it takes no scales.
  int scale_block() const;
  /// Whether the result is exact, or follows a rule that reproduces results captured from this chip.
  bool confirmed() const;

  /// [lane][slot] -> the element of operand 'A', 'B' or 'D' that it holds, if any. A slot is one element,
  /// counted from bit 0 of the lane's first register. Throws ArgumentError for an operand that is never in
  /// registers.
  std::vector<std::vector<std::optional<Element>>> layout(char operand) const;

  /// D's registers from those of A, B and C: little-endian bytes, lane after lane. A B that is never in
  /// registers (wgmma) is a row-major n x k matrix instead. D's unused slots keep C's bits.
  /// A scale is one byte for each lane: lane r + m * j has that of block j of A's row, or B's column, r.
  /// Scales that are left out are 1. Throws ArgumentError for a wrong size, or if lanes that hold the same
  /// element differ.
  std::vector<std::byte> execute(std::span<const std::byte> a, std::span<const std::byte> b,
                                 std::span<const std::byte> c, std::span<const std::byte> a_scales = {},
                                 std::span<const std::byte> b_scales = {}) const;

  /// One element of D from k elements of A, k of B and one of C, all as unsigned bit patterns, and from
  /// a scale for each block of K.
  /// Throws ArgumentError for a wrong count, or a pattern wider than its type.
  std::uint64_t dot(std::span<const std::uint64_t> a, std::span<const std::uint64_t> b, std::uint64_t c,
                    std::span<const std::byte> a_scales = {}, std::span<const std::byte> b_scales = {}) const;

 private:
  struct State;
  explicit Instruction(std::shared_ptr<const State> state);
  friend Instruction instruction(std::string_view name, std::string_view target, const Options& options);

  std::shared_ptr<const State> state_;
};

/// Throws ArgumentError for an unknown target, an instruction or a form that it lacks, or a chip that cannot
/// run its code.
Instruction instruction(std::string_view name, std::string_view target, const Options& options = {});

/// Every matrix instruction of the target, in each of its forms that has the lanes and types in `options`.
std::vector<Instruction> instructions(std::string_view target, const Options& options = {});

}  // namespace tilewright::isa
