#include "numeric/convert.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace tilewright::numeric {
namespace {

using enum DType;
using std::uint64_t;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The oracle lists a format's values in order from its published limits, and rounds by searching that list.
struct Format {
  DType type;
  int bits;
  /// Values from one power of two to the next.
  int per_binade;
  double least;
  double largest;
  bool has_infinity;
  uint64_t nan;

  uint64_t sign() const { return uint64_t{1} << (bits - 1); }
  int padding() const { return type == TFloat32 ? 13 : 0; }
};

const Format kFormats[]{
    {Float8E4M3, 8, 8, 0x1p-9, 448, false, 0x7f},
    {Float8E5M2, 8, 4, 0x1p-16, 57344, true, 0x7f},
    {Float8E4M3Fnuz, 8, 8, 0x1p-10, 240, false, 0x80},
    {Float8E5M2Fnuz, 8, 4, 0x1p-17, 57344, false, 0x80},
    {Float16, 16, 1024, 0x1p-24, 65504, true, 0x7fff},
    {BFloat16, 16, 128, 0x1p-133, 0x1.fep127, true, 0x7fff},
    {TFloat32, 19, 1024, 0x1p-136, 0x1.ffcp127, true, 0x3ffff},
};

class Oracle {
 public:
  explicit Oracle(const Format& format) : format_(format), values_{0} {
    for (double spacing = format.least; values_.back() <= format.largest;) {
      if (values_.back() == 2 * format.per_binade * spacing) spacing *= 2;
      values_.push_back(values_.back() + spacing);
    }
  }

  /// Every finite magnitude, and then the first that is too large.
  const std::vector<double>& values() const { return values_; }

  double decode(uint64_t code) const {
    const uint64_t magnitude = code & (format_.sign() - 1);
    const uint64_t too_large = values_.size() - 1;
    if (code == format_.nan || magnitude > too_large || (magnitude == too_large && !format_.has_infinity))
      return NAN;
    const double value = magnitude == too_large ? kInfinity : values_[magnitude];
    return code == magnitude ? value : -value;
  }

  uint64_t encode(double value) const {
    if (std::isnan(value)) return format_.nan << format_.padding();
    const uint64_t magnitude =
        std::min<uint64_t>(nearest(std::abs(value)), values_.size() - (format_.bits == 8 ? 2 : 1));
    const bool negative = std::signbit(value) && (magnitude != 0 || format_.nan != format_.sign());
    return (magnitude | (negative ? format_.sign() : 0)) << format_.padding();
  }

 private:
  uint64_t nearest(double magnitude) const {
    const uint64_t above = std::ranges::upper_bound(values_, magnitude) - values_.begin();
    if (above == values_.size()) return above;
    const double middle = (values_[above - 1] + values_[above]) / 2;
    return magnitude > middle || (magnitude == middle && above % 2 == 0) ? above : above - 1;
  }

  Format format_;
  std::vector<double> values_;
};

uint64_t float_bits(float value) { return std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value); }
uint64_t double_bits(double value) {
  return std::isnan(value) ? UINT64_MAX >> 1 : std::bit_cast<uint64_t>(value);
}

template <class T>
uint64_t saturated(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<uint64_t>(value <= static_cast<double>(Limits::min()) ? Limits::min()
                                                                           : static_cast<T>(value));
}

bool converts_to_host_types(uint64_t bits, DType from, double value) {
  const auto gives = [&](DType to, uint64_t expected) {
    return to == from || convert(bits, from, to) == expected;
  };
  return gives(Float32, float_bits(static_cast<float>(value))) && gives(Float64, double_bits(value)) &&
         gives(Bool, value != 0 ? 1 : 0) && gives(Int8, saturated<int8_t>(value)) &&
         gives(UInt8, saturated<uint8_t>(value)) && gives(Int16, saturated<int16_t>(value)) &&
         gives(UInt16, saturated<uint16_t>(value)) && gives(Int32, saturated<int32_t>(value)) &&
         gives(UInt32, saturated<uint32_t>(value)) && gives(Int64, saturated<int64_t>(value)) &&
         gives(UInt64, saturated<uint64_t>(value));
}

class NarrowFloat : public testing::TestWithParam<Format> {};

TEST_P(NarrowFloat, EveryValueConvertsToTheHostsTypes) {
  const Format& format = GetParam();
  const Oracle oracle(format);
  for (uint64_t code = 0; code < 2 * format.sign(); ++code) {
    ASSERT_TRUE(converts_to_host_types(code << format.padding(), format.type, oracle.decode(code))) << code;
  }
}

TEST_P(NarrowFloat, TakesEveryValueOfTheOtherNarrowFloats) {
  const Oracle result(GetParam());
  for (const Format& from : kFormats) {
    if (from.type == GetParam().type || from.bits > 16) continue;
    const Oracle source(from);
    for (uint64_t code = 0; code < 2 * from.sign(); ++code) {
      ASSERT_EQ(convert(code, from.type, GetParam().type), result.encode(source.decode(code)))
          << name_of(from.type) << ' ' << code;
    }
  }
}

TEST_P(NarrowFloat, TakesEverySmallInteger) {
  const Oracle oracle(GetParam());
  for (uint64_t bits = 0; bits < 0x10000; ++bits) {
    ASSERT_EQ(convert(bits, Int8, GetParam().type), oracle.encode(static_cast<int8_t>(bits))) << bits;
    ASSERT_EQ(convert(bits, UInt8, GetParam().type), oracle.encode(static_cast<uint8_t>(bits))) << bits;
    ASSERT_EQ(convert(bits, Int16, GetParam().type), oracle.encode(static_cast<int16_t>(bits))) << bits;
    ASSERT_EQ(convert(bits, UInt16, GetParam().type), oracle.encode(static_cast<uint16_t>(bits))) << bits;
  }
}

// A double just off a tie lands on it if it is first rounded to float.
TEST_P(NarrowFloat, RoundsOnceOnAndBesideEveryTie) {
  const Oracle oracle(GetParam());
  const DType type = GetParam().type;
  for (size_t i = 1; i < oracle.values().size(); ++i) {
    const double tie = (oracle.values()[i - 1] + oracle.values()[i]) / (i % 3 == 0 ? -2 : 2);
    for (const double value : {tie, std::nextafter(tie, 0.0), std::nextafter(tie, 2 * tie)}) {
      ASSERT_EQ(from_double(value, type), oracle.encode(value)) << value;
    }
    const auto single = static_cast<float>(tie);
    for (const float value : {single, std::nextafter(single, 0.0F), std::nextafter(single, 2 * single)}) {
      ASSERT_EQ(convert(float_bits(value), Float32, type), oracle.encode(value)) << value;
    }
  }
}

TEST_P(NarrowFloat, TakesSpecialAndRandomFloats) {
  const Oracle oracle(GetParam());
  std::vector<uint32_t> patterns{0,          0x80000000, 1,          0x7f7fffff,
                                 0x7f800000, 0xff800000, 0x7f800001, 0xffffffff};
  std::generate_n(std::back_inserter(patterns), 20000, std::mt19937(1));
  for (const uint32_t bits : patterns) {
    ASSERT_EQ(convert(bits, Float32, GetParam().type), oracle.encode(std::bit_cast<float>(bits))) << bits;
  }
}

INSTANTIATE_TEST_SUITE_P(Convert, NarrowFloat, testing::ValuesIn(kFormats),
                         [](const auto& test) { return std::string(name_of(test.param.type)); });

TEST(Convert, WideFloatsAgreeWithTheHost) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 50000; ++i) {
    const auto single = static_cast<uint32_t>(random());
    ASSERT_TRUE(converts_to_host_types(single, Float32, std::bit_cast<float>(single))) << single;
    const double near_floats = std::ldexp(static_cast<double>(static_cast<int64_t>(random())),
                                          static_cast<int>(random() % 320) - 230);
    for (const uint64_t bits : {random(), double_bits(near_floats)}) {
      ASSERT_TRUE(converts_to_host_types(bits, Float64, std::bit_cast<double>(bits))) << bits;
    }
  }
}

TEST(Convert, WideIntegersAgreeWithTheHost) {
  std::mt19937_64 random(3);
  for (int i = 0; i < 50000; ++i) {
    auto value = static_cast<int64_t>(random());
    value >>= random() % 64;
    const auto bits = static_cast<uint64_t>(value);
    ASSERT_EQ(convert(bits, Int64, Float32), float_bits(static_cast<float>(value)));
    ASSERT_EQ(convert(bits, UInt64, Float32), float_bits(static_cast<float>(bits)));
    ASSERT_EQ(convert(bits, Int64, Float64), double_bits(static_cast<double>(value)));
    ASSERT_EQ(convert(bits, UInt64, Float64), double_bits(static_cast<double>(bits)));
    ASSERT_EQ(convert(bits, Int32, Float32), float_bits(static_cast<float>(static_cast<int32_t>(value))));
    ASSERT_EQ(convert(bits, Int64, Int16), static_cast<uint64_t>(static_cast<int16_t>(value)));
    ASSERT_EQ(convert(bits, Int8, UInt32), static_cast<uint32_t>(static_cast<int8_t>(value)));
    ASSERT_EQ(convert(bits, UInt32, Int64), static_cast<uint32_t>(value));
    ASSERT_EQ(convert(bits, Int64, Bool), value != 0 ? 1U : 0U);
  }
}

TEST(Convert, AnIntegerPastDoublesPrecisionRoundsOnce) {
  constexpr uint64_t kTie = (uint64_t{1} << 62) + (uint64_t{1} << 54);
  EXPECT_EQ(to_double(convert(kTie, Int64, BFloat16), BFloat16), 0x1p62);
  EXPECT_EQ(to_double(convert(kTie + 1, Int64, BFloat16), BFloat16), 0x1.02p62);
  EXPECT_EQ(to_double(convert(uint64_t{1} << 63, Int64, Float32), Float32), -0x1p63);
}

TEST(Convert, TFloat32IgnoresItsLowBits) {
  EXPECT_EQ(to_double(0x3f801fff, TFloat32), 1.0);
  EXPECT_EQ(to_double(0x7f800001, TFloat32), kInfinity);
}

TEST(Convert, ToItsOwnTypeChangesNothing) {
  EXPECT_EQ(convert(0xffc01234, Float32, Float32), 0xffc01234);
  EXPECT_EQ(convert(0x7c, Float8E5M2, Float8E5M2), 0x7cU);
}

TEST(Convert, FourBitIntegersAndBools) {
  EXPECT_EQ(extend(0xf9, Int4), static_cast<uint64_t>(-7));
  EXPECT_EQ(extend(0xf9, UInt4), 9U);
  EXPECT_EQ(from_double(-100, Int4), static_cast<uint64_t>(-8));
  EXPECT_EQ(from_double(100, UInt4), 15U);
  EXPECT_EQ(extend(2, Bool), 1U);
  EXPECT_EQ(convert(1, Bool, Float16), 0x3c00U);
}

}  // namespace
}  // namespace tilewright::numeric
