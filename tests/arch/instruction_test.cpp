#include "arch/instruction.h"

#include <gtest/gtest.h>

#include <set>

#include "arch/families.h"
#include "tilewright/error.h"

namespace tilewright::arch {
namespace {

using Element = std::vector<int64_t>;

// The PTX manual's fragment formulas, one case for each of its figures. Element i of a thread's fragment,
// with the manual's groupID as g and threadID_in_group as t.
Element manual_a(const Instruction& inst, int g, int t, int i) {
  const int bits = bits_of(inst.a_type);
  if (inst.m == 8) return {g, bits == 64 ? t : bits == 8 ? t * 4 + i : t * 8 + i};
  switch (bits) {
    case 4: return {i < 8 || (16 <= i && i < 24) ? g : g + 8, t * 8 + (i & 7) + (i >= 16 ? 32 : 0)};
    case 8: return {i < 4 || (8 <= i && i < 12) ? g : g + 8, t * 4 + (i & 3) + (i >= 8 ? 16 : 0)};
    case 16: return {i < 2 || (4 <= i && i < 6) ? g : g + 8, t * 2 + (i & 1) + (i >= 4 ? 8 : 0)};
    case 32: return {i == 0 || i == 2 ? g : g + 8, i < 2 ? t : t + 4};
    default: return {i % 2 == 0 ? g : g + 8, i % 2 == 0 ? i * 2 + t : i * 2 - 2 + t};
  }
}

Element manual_b(const Instruction& inst, int g, int t, int i) {
  switch (bits_of(inst.b_type)) {
    case 4: return {t * 8 + (i & 7) + (i >= 8 ? 32 : 0), g};
    case 8: return {t * 4 + (i & 3) + (i >= 4 ? 16 : 0), g};
    case 16: return {t * 2 + (i & 1) + (i >= 2 ? 8 : 0), g};
    default: return {t + i * 4, g};
  }
}

// A wgmma's accumulator continues to the right, eight columns for every four elements.
Element manual_d(const Instruction& /*inst*/, int g, int t, int i) {
  return {i % 4 < 2 ? g : g + 8, t * 2 + (i & 1) + i / 4 * 8};
}

bool follows(const Instruction& inst, const layout::Layout& layout, decltype(manual_a) formula) {
  for (int thread = 0; thread < inst.lanes; ++thread) {
    for (int slot = 0; slot < layout.size(layout::Input::Register); ++slot) {
      Element expected = formula(inst, thread % 32 >> 2, thread % 4, slot);
      expected[0] += thread / 32 * 16;
      if (layout.element_at<int64_t>({.slot = slot, .thread = thread}) != expected) return false;
    }
  }
  return true;
}

TEST(Instructions, LayoutsFollowThePtxManual) {
  for (const Instruction* inst : instructions_for(find_target("sm_90a"))) {
    // Captures cover every form of m8n8k4 f16, whose figures are others.
    if (inst->blocks > 1) continue;
    EXPECT_TRUE(follows(*inst, inst->a, manual_a)) << inst->name;
    EXPECT_TRUE(follows(*inst, inst->d, manual_d)) << inst->name;
    EXPECT_TRUE(inst->asynchronous ? !inst->b : follows(*inst, inst->b.value(), manual_b)) << inst->name;
  }
}

TEST(Instructions, EachTargetHasItsOwnForms) {
  for (const auto& [target, count] : {std::pair{"sm_80", 33U}, {"sm_89", 37U}, {"sm_90a", 368U}}) {
    std::set<std::string> names;
    for (const Instruction* inst : instructions_for(find_target(target))) {
      EXPECT_TRUE(names.insert(inst->name).second) << inst->name;
      EXPECT_EQ(&find_instruction(inst->name, find_target(target)), inst);
    }
    EXPECT_GE(names.size(), count) << target;
  }
}

TEST(Instructions, IntegerWgmmaHasFewerWidths) {
  std::vector<int> widths;
  for (const Instruction* inst : instructions_for(find_target("sm_90a"))) {
    if (inst->asynchronous && inst->name.ends_with(".s32.u8.s8")) widths.push_back(inst->n);
  }
  EXPECT_EQ(widths,
            (std::vector{8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256}));
}

TEST(Instructions, OnlySixteenBitWgmmaTransposes) {
  const auto transposes = [](const std::string& form) {
    return find_instruction("wgmma.mma_async.sync.aligned." + form, find_target("sm_90a")).transposes_shared;
  };
  EXPECT_TRUE(transposes("m64n256k16.f32.bf16.bf16"));
  EXPECT_TRUE(transposes("m64n8k16.f16.f16.f16"));
  EXPECT_FALSE(transposes("m64n176k8.f32.tf32.tf32"));
  EXPECT_FALSE(transposes("m64n112k32.f32.e5m2.e4m3"));
}

TEST(Instructions, ARecordThatContradictsItselfIsRefused) {
  const Instruction& sound = *instructions_for(find_target("sm_80")).front();
  EXPECT_NO_THROW(check_record(sound));
  for (int Instruction::*figure : {&Instruction::m, &Instruction::n, &Instruction::k, &Instruction::lanes}) {
    Instruction altered = sound;
    altered.*figure *= 2;
    EXPECT_THROW(check_record(altered), InternalError);
  }
}

}  // namespace
}  // namespace tilewright::arch
