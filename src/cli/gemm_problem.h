#pragma once

#include <cstddef>
#include <vector>

#include "support/integers.h"
#include "tilewright/dtype.h"

namespace tilewright::cli {

/// A seeded random product of A [m, k] and the transpose of B [n, k], with its float64 reference.
class GemmProblem {
 public:
  GemmProblem(int64_t m, int64_t n, int64_t k, DType operands, DType result);

  /// Each writes a contiguous row-major matrix.
  void write_a(std::byte* target) const;
  void write_b(std::byte* target) const;

  struct Verdict {
    int64_t checked = 0;
    int64_t mismatches = 0;
    /// Absolute; infinite if an element is NaN.
    double max_error = 0;
  };
  /// Compares a row-major [m, n] result: all of it, or if that would be slow, its corners and a sample.
  Verdict check(const std::byte* result) const;

 private:
  struct Entry {
    uint64_t bits = 0;
    double value = 0;
  };

  /// Of A's elements and then B's.
  const Entry& element(int64_t index) const;
  void write(std::byte* target, int64_t first, int64_t count) const;
  void check_element(const std::byte* result, int64_t index, Verdict& verdict) const;

  int64_t m_;
  int64_t n_;
  int64_t k_;
  DType operands_;
  DType result_;
  /// Elements are drawn from these, which is much quicker than rounding each.
  std::vector<Entry> palette_;
};

}  // namespace tilewright::cli
