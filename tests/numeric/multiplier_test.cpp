#include "numeric/multiplier.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "arch/rounding.h"
#include "numeric/convert.h"
#include "numeric/packed.h"

namespace tilewright::numeric {
namespace {

using Bytes = std::vector<std::byte>;

/// Each aims at one limit of the vector kernel.
enum class Inputs { Normal, Small, Sparse, Wide, Least, Faint, Largest, NearlyTwo, RareBits, Bits, Count };

class Generator {
 public:
  /// The elements start at byte 1, so that nothing relies on alignment. `degree` is 2 for C, to match
  /// products.
  Bytes matrix(int count, DType type, Inputs inputs, int degree) {
    Bytes bytes(1 + count * bits_of(type) / 8);
    for (int i = 0; i < count; ++i) store_packed(&bytes[1], i, bits_of(type), element(type, inputs, degree));
    return bytes;
  }

  /// Mostly near 1, as in real data, and otherwise anything.
  Bytes scales(int count, Inputs inputs) {
    Bytes bytes(count);
    const int reach = inputs == Inputs::Wide ? 45 : 6;
    for (std::byte& scale : bytes)
      scale = static_cast<std::byte>(between(0, 15) == 0 ? random_() : 127 + between(-reach, reach));
    return bytes;
  }

 private:
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  double normal(int exponent = 0) { return std::ldexp(normal_(random_), exponent); }

  uint64_t element(DType type, Inputs inputs, int degree) {
    if (!is_float(type) || inputs == Inputs::Bits || (inputs == Inputs::RareBits && between(0, 20) == 0)) {
      return random_();
    }
    return from_double(value(info_of(type).bias, inputs, degree), type);
  }

  double value(int bias, Inputs inputs, int degree) {
    switch (inputs) {
      case Inputs::Small: return between(-3, 3) * std::pow(32, between(0, 1));
      case Inputs::Sparse: return normal(between(-14, 4)) * (between(0, 3) == 0 ? 1 : 0);
      case Inputs::Wide: return normal(between(-12, 6) * degree);
      case Inputs::Least: return normal(std::max(-bias / 2 * degree - between(6, 12), -bias - 12));
      case Inputs::Faint: return normal(-bias * degree * 2 / 5 - between(0, 2));
      case Inputs::Largest: return normal(bias * degree / 2 - between(1, 5));
      case Inputs::NearlyTwo: return 2 - between(1, 32) / 1024.0;
      default: return normal();
    }
  }

  std::mt19937_64 random_{7};
  std::normal_distribution<double> normal_;
};

Bytes by_definition(const DotProduct& product, int rows, int n, const Bytes& a, const Bytes& b, Bytes d,
                    Scales scales) {
  const int a_bytes = product.k * bits_of(product.a_type) / 8;
  const int b_bytes = product.k * bits_of(product.b_type) / 8;
  const int bits = bits_of(product.d_type);
  for (int i = 0; i < rows * n; ++i) {
    const uint64_t c = load_packed(&d[1], i, bits);
    store_packed(&d[1], i, bits,
                 dot(product, &a[1 + i / n * a_bytes], &b[1 + i % n * b_bytes], c,
                     scales.from(i / n, i % n, product.k)));
  }
  return d;
}

void expect_agreement(const DotProduct& product, int rows, int n, Generator& generator, bool scaled) {
  for (int kind = 0; kind < static_cast<int>(Inputs::Count); ++kind) {
    const auto inputs = static_cast<Inputs>(kind);
    const Bytes a = generator.matrix(rows * product.k, product.a_type, inputs, 1);
    const Bytes b = generator.matrix(n * product.k, product.b_type, inputs, 1);
    const Bytes c = generator.matrix(rows * n, product.d_type, inputs, 2);
    const int blocks = scaled ? product.k / kScaleBlock : 0;
    const Bytes a_scales = generator.scales(rows * blocks, inputs);
    const Bytes b_scales = generator.scales(n * blocks, inputs);
    const Scales scales = scaled ? Scales{a_scales.data(), b_scales.data()} : Scales{};
    const Bytes expected = by_definition(product, rows, n, a, b, c, scales);
    for (const Simd simd : host_simd()) {
      Bytes d = c;
      Multiplier(product, n, simd).multiply_accumulate(rows, &a[1], &b[1], &d[1], scales);
      ASSERT_TRUE(d == expected) << rows << " x " << n << ", inputs " << kind << ", simd "
                                 << static_cast<int>(simd);
    }
  }
}

TEST(Multiplier, EveryVectorWidthGivesTheDefinitionsBits) {
  Generator generator;
  for (const arch::Target& target : arch::targets()) {
    for (const arch::Instruction* inst : arch::instructions_for(target)) {
      const bool is_typical =
          target.vendor == arch::Vendor::Amd ? inst->n == 16 && inst->lanes == target.lanes : inst->n == 8;
      if (!is_typical || !target.buildable) continue;
      SCOPED_TRACE(inst->name + " on " + target.chip);
      const DotProduct product = arch::dot_product_of(*inst, target.chip);
      const bool is_exact = is_integer(inst->d_type);
      const bool scaled = inst->scales.has_value();
      expect_agreement(product, 16, 8, generator, scaled);
      if (inst->k > 64 && inst->a_type != inst->b_type) continue;
      expect_agreement(product, is_exact ? 5 : 23, is_exact ? 16 : 32, generator, scaled);
    }
  }
}

}  // namespace
}  // namespace tilewright::numeric
