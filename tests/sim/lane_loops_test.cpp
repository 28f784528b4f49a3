#include "sim/lane_loops.h"

#include <gtest/gtest.h>

#include <random>

#include "ir/evaluate.h"
#include "numeric/convert.h"

namespace tilewright::sim {
namespace {

using ir::Op;
constexpr int kLanes = 64;
using Lanes = std::array<uint64_t, kLanes>;

/// Random bits, small numbers, and the edges of the integer and float formats.
Lanes sample(DType type, std::mt19937_64& random) {
  constexpr auto kEdges = std::to_array<uint64_t>(
      {0, 0x80000000, 0x7f800000, 0xff800000, 0x3f800000, 0x00800000, 0x477ff000, 0x38800000, 0x33000000,
       0x7f7f8000, 0x3f808000, 0x3f803000, 0x7c00, 0x8000, 0x0400, uint64_t{1} << 63});
  Lanes values;
  for (uint64_t& value : values) {
    const uint64_t near_edge = kEdges[random() % kEdges.size()] + random() % 3 - 1;
    const std::array choices{random(), random() % 80 - 40, near_edge, 0x33000000 + random() % 0x15000000};
    value = type == DType::Bool ? random() % 2 : numeric::extend(choices[random() % choices.size()], type);
  }
  return values;
}

/// Returns whether there is a fast form.
bool compare_with_definition(Op op, DType result, const std::vector<DType>& operands) {
  const auto loops = find_lane_loops(op, result, operands[0]);
  if (!loops) return false;
  ir::ExprNode node{.op = op, .type = result};
  for (const DType type : operands) node.args.push_back(ir::variable("x", type));
  std::mt19937_64 random(static_cast<uint64_t>(op));
  for (int round = 0; round < 100; ++round) {
    std::array<Lanes, 3> in{};
    for (size_t i = 0; i < operands.size(); ++i) in[i] = sample(operands[i], random);
    Lanes out;
    loops->varying(out.data(), in[0].data(), in[1].data(), in[2].data(), kLanes);
    for (int lane = 0; lane < kLanes; ++lane) {
      if ((op == Op::Div || op == Op::Mod) && !is_float(result) && in[1][lane] == 0) continue;
      const std::array values{in[0][lane], in[1][lane], in[2][lane]};
      const uint64_t expected = ir::evaluate(node, std::span(values).first(operands.size()));
      uint64_t alone = 0;
      loops->uniform(&alone, &values[0], &values[1], &values[2], 1);
      if (out[lane] == expected && alone == expected) continue;
      ADD_FAILURE() << "operation " << static_cast<int>(op) << " from " << name_of(operands[0]) << " to "
                    << name_of(result) << std::hex << " of " << values[0] << ", " << values[1] << " gives "
                    << out[lane] << " and " << alone << ", not " << expected;
      return true;
    }
  }
  return true;
}

TEST(LaneLoops, IntegerArithmeticIsAsDefined) {
  for (const DType type : {DType::Int32, DType::UInt32, DType::Int64}) {
    for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Mod, Op::Min, Op::Max, Op::BitAnd, Op::BitOr,
                        Op::BitXor, Op::ShiftLeft, Op::ShiftRight}) {
      EXPECT_TRUE(compare_with_definition(op, type, {type, type}));
    }
  }
}

TEST(LaneLoops, FloatArithmeticIsAsDefined) {
  const DType type = DType::Float32;
  for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max}) {
    EXPECT_TRUE(compare_with_definition(op, type, {type, type}));
  }
  for (const Op op : {Op::Negate, Op::Abs}) EXPECT_TRUE(compare_with_definition(op, type, {type}));
  EXPECT_TRUE(compare_with_definition(Op::Fma, type, {type, type, type}));
}

TEST(LaneLoops, ComparisonsAndLogicAreAsDefined) {
  const DType flag = DType::Bool;
  for (const DType type : {DType::Int32, DType::UInt32, DType::Int64, DType::Float32}) {
    for (const Op op : {Op::Less, Op::LessEqual, Op::Equal, Op::NotEqual}) {
      EXPECT_TRUE(compare_with_definition(op, flag, {type, type}));
    }
    EXPECT_TRUE(compare_with_definition(Op::Select, type, {flag, type, type}));
  }
  for (const Op op : {Op::And, Op::Or}) EXPECT_TRUE(compare_with_definition(op, flag, {flag, flag}));
  EXPECT_TRUE(compare_with_definition(Op::Not, flag, {flag}));
}

TEST(LaneLoops, CastsAreAsDefined) {
  for (const DTypeInfo& from : all_dtypes()) {
    for (const DTypeInfo& to : all_dtypes()) {
      compare_with_definition(Op::Cast, to.type, {from.type});
      if (from.bits == to.bits) compare_with_definition(Op::Reinterpret, to.type, {from.type});
    }
  }
}

TEST(LaneLoops, EveryHalfWidensAsDefined) {
  for (const DType type : {DType::Float16, DType::BFloat16}) {
    const LaneLoop widen = find_lane_loops(Op::Cast, DType::Float32, type).value().uniform;
    for (uint64_t bits = 0; bits < 0x10000; ++bits) {
      uint64_t wide = 0;
      widen(&wide, &bits, &bits, &bits, 1);
      ASSERT_EQ(wide, numeric::convert(bits, type, DType::Float32)) << bits;
    }
  }
}

}  // namespace
}  // namespace tilewright::sim
