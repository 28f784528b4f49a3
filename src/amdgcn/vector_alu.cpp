// Finds an instruction's operation, and binds its operands and modifiers to it.
#include "amdgcn/vector_step.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

using Rest = VectorStep::Rest;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
bool is_float(Type type) { return type.kind == Type::Kind::Float; }
Operand constant(U64 value) { return {.value = value}; }

void select_half(Operand& operand, bool high) {
  operand.width = 16;
  if (high) operand.shift = 16;
}

/// SDWA's BYTE_n, WORD_n or DWORD.
void select_field(Operand& operand, std::string_view selector) {
  operand.width = selector.starts_with("BYTE_") ? 8 : selector.starts_with("WORD_") ? 16 : 32;
  operand.shift = operand.width == 32 ? 0 : operand.width * (selector.back() - '0');
}

/// Takes `clamp`, which for integers picks another operation.
std::optional<VectorStep> start_step(Decoder& d, const std::string& name) {
  const Operation* operation = Operations::find(name);
  if (operation == nullptr) return std::nullopt;
  VectorStep step{operation};
  if (const Operation* fnuz = Operations::find(name + ":fnuz"); fnuz && d.machine().target->name == "gfx942")
    step.operation = fnuz;
  if (is_float(operation->result)) {
    step.clamp = d.flag("clamp");
    step.output_scale = static_cast<double>(d.number("mul").value_or(1)) / d.number("div").value_or(1);
  } else if (const Operation* saturating = Operations::find(name + ":clamp"); saturating && d.flag("clamp")) {
    step.operation = saturating;
  }
  return step;
}

/// The last input of an instruction that does not list it among its operands.
Operand implicit_input(Decoder& d, std::string_view name, const VectorStep& step) {
  if (contains(name, "bitop3")) return constant(d.number("bitop3").value_or(0));
  if (contains(name, "_iu8")) return constant(d.bits("neg_lo"));
  if (step.operation->inputs[step.operation->arity - 1].kind == Type::Kind::Mask) return d.lane_mask(kVcc);
  if (contains(name, "mac_") || contains(name, "c_i32")) return step.result;
  fail<KernelError>("the executor does not know this form of {}", d.name());
}

/// On gfx9 the 16-bit instructions that predate op_sel clear the destination's high half.
bool clears_high_half(const Decoder& d, const Operation& operation) {
  if (!d.is(Generation::Gfx9)) return false;
  if (contains(d.name(), "_legacy_")) return true;
  return operation.arity < 3 && !one_of(d.name(), "v_add_i16 v_sub_i16 v_cvt_pk_fp8_f32 v_cvt_pk_bf8_f32");
}

void take_op_sel(Decoder& d, VectorStep& step, int sources) {
  const Operation& operation = *step.operation;
  const std::vector<int> high = d.list("op_sel");
  // The destination's bit comes last.
  const bool has_result = std::ssize(high) > sources;
  for (int i = 0; i < sources; ++i) {
    const bool selected = i < std::ssize(high) && high[i] != 0;
    if (selected || operation.inputs[i].bits == 16) select_half(step.inputs[i], selected);
  }
  if (operation.result.bits == 16) {
    select_half(step.result, has_result && high.back() != 0);
    if (clears_high_half(d, operation)) step.rest = Rest::Zero;
  } else if (has_result && high.back() != 0) {
    fail<KernelError>("the executor does not know op_sel on the result of {}", d.name());
  }
}

void take_sdwa(Decoder& d, VectorStep& step) {
  if (const auto selector = d.text("src0_sel")) select_field(step.inputs[0], *selector);
  if (const auto selector = d.text("src1_sel")) select_field(step.inputs[1], *selector);
  if (const auto selector = d.text("dst_sel")) select_field(step.result, *selector);
  if (const auto unused = d.text("dst_unused"))
    step.rest = *unused == "UNUSED_PAD"    ? Rest::Zero
                : *unused == "UNUSED_SEXT" ? Rest::SignExtend
                                           : Rest::Preserve;
  if (const auto byte = d.number("byte_sel")) select_field(step.inputs[0], fmt::format("BYTE_{}", *byte));
}

void record_uses(Decoder& d, const VectorStep& step) {
  for (const Operand& input : step.inputs) d.reads(input);
  d.writes(step.result);
  d.writes(step.flags);
}

/// v_cmp_lt_f32 is the operation v_cmp_f32 with a third input. Returns that input, and changes the name.
std::optional<U32> split_comparison(std::string& name) {
  const std::vector<std::string_view> parts = split(name, '_');
  if (parts.size() != 4 || !one_of(parts[1], "cmp cmpx")) return std::nullopt;
  const std::optional<U32> relations = relations_of(parts[2]);
  name = relations ? fmt::format("v_cmp_{}", parts[3]) : fmt::format("v_cmp_{}_{}", parts[2], parts[3]);
  return relations;
}

void take_results(Decoder& d, VectorStep& step) {
  const bool writes_exec = d.name().starts_with("v_cmpx_");
  if (writes_exec) step.exec = d.lane_mask(kExec);
  if (step.operation->result.kind != Type::Kind::Mask) {
    step.result = d.next();
    if (step.operation->flagged) step.flags = d.next();
  } else if (!step.is_scalar && (!writes_exec || d.is(Generation::Gfx9))) {
    step.flags = d.next();
  }
}

std::optional<VectorStep> decode_step(Decoder& d, std::string name, bool is_scalar) {
  const std::optional<U32> relations = split_comparison(name);
  std::optional<VectorStep> step = start_step(d, name);
  if (!step) return std::nullopt;
  const Operation& operation = *step->operation;
  step->is_scalar = is_scalar;
  take_results(d, *step);
  const int sources = std::min(d.remaining(), operation.arity);
  for (int i = 0; i < sources; ++i) {
    Type type = operation.inputs[i];
    // v_cmp_class looks at bits, but its constants are floats.
    if (i == 0 && name.starts_with("v_cmp_class")) type.kind = Type::Kind::Float;
    if (type.kind == Type::Kind::Mask) type.bits = d.machine().lanes;
    step->inputs[i] = d.next(type);
  }
  take_op_sel(d, *step, sources);
  take_sdwa(d, *step);
  if (sources < operation.arity)
    step->inputs[sources] = relations ? constant(*relations) : implicit_input(d, name, *step);
  step->dpp = decode_dpp(d);
  record_uses(d, *step);
  return step;
}

/// One element of a packed operand: half a register, or one of a pair.
Operand element_of(Operand operand, int bits, bool high) {
  if (bits == 16) {
    select_half(operand, high);
  } else if (operand.count > 1) {
    operand.index += high ? 1 : 0;
    operand.count = 1;
  } else if (high) {
    operand.value >>= 32;
  }
  return operand;
}

Action decode_packed_move(Decoder& d) {
  const Operand result = d.destination();
  const U32 high = d.bits("op_sel");
  d.bits("op_sel_hi");
  std::array<VectorStep, 2> steps;
  for (int i = 0; i < 2; ++i) {
    steps[i].operation = Operations::find("v_mov_b32");
    steps[i].inputs[0] = d.reads(element_of(d.next(), 32, field(high, i, 1) != 0));
    steps[i].result = element_of(result, 32, i == 1);
  }
  return action_of(steps[0], steps[1]);
}

Action decode_packed(Decoder& d, const std::string& name) {
  std::optional<VectorStep> whole = start_step(d, name);
  if (!whole) return {};
  const Operation& operation = *whole->operation;
  const int bits = operation.result.bits;
  whole->result = d.next();
  for (int i = 0; i < operation.arity; ++i)
    whole->inputs[i] = d.remaining() > 0 ? d.next(operation.inputs[i]) : implicit_input(d, name, *whole);
  const std::array selects = {d.bits("op_sel"), d.bits("op_sel_hi", 7)};
  const std::array negates = {d.bits("neg_lo"), d.bits("neg_hi")};
  std::array steps = {*whole, *whole};
  for (int half = 0; half < 2; ++half) {
    VectorStep& step = steps[half];
    step.result = element_of(step.result, bits, half == 1);
    for (int i = 0; i < operation.arity; ++i) {
      step.inputs[i] = element_of(step.inputs[i], bits, field(selects[half], i, 1) != 0);
      step.inputs[i].negate = field(negates[half], i, 1) != 0;
    }
    record_uses(d, step);
  }
  return action_of(steps[0], steps[1]);
}

/// op_sel_hi says which sources are f16, and op_sel which half they are in.
Action decode_mixed(Decoder& d) {
  std::optional<VectorStep> step = start_step(d, std::string(d.name()));
  if (!step) return {};
  step->result = d.next();
  if (step->operation->result.bits == 16) select_half(step->result, contains(d.name(), "mixhi"));
  step->widened = d.bits("op_sel_hi");
  const U32 high = d.bits("op_sel");
  for (int i = 0; i < 3; ++i) {
    const bool is_half = field(step->widened, i, 1) != 0;
    step->inputs[i] = d.next({Type::Kind::Float, is_half ? 16 : 32});
    if (is_half) select_half(step->inputs[i], field(high, i, 1) != 0);
  }
  step->dpp = decode_dpp(d);
  record_uses(d, *step);
  return action_of(*step);
}

VectorStep decode_dual_half(Decoder& d) {
  std::string_view name = d.name();
  strip_prefix(name, "v_dual_");
  if (const auto step = decode_step(d, fmt::format("v_{}", name), false)) return *step;
  fail<KernelError>("the executor does not know the opcode {}", d.name());
}

}  // namespace

Action decode_vector_alu(Decoder& decoder) {
  std::string_view name = decoder.name();
  if (name == "v_pk_mov_b32") return decode_packed_move(decoder);
  if (name.starts_with("v_fma_mix")) return decode_mixed(decoder);
  if (strip_prefix(name, "v_pk_")) return decode_packed(decoder, fmt::format("v_{}", name));
  // gfx12's scalar unit has float instructions too.
  const bool is_scalar = strip_prefix(name, "v_s_") || strip_prefix(name, "s_");
  if (is_scalar && !contains(name, "f32") && !contains(name, "f16")) return {};
  const auto step = decode_step(decoder, fmt::format("{}{}", is_scalar ? "v_" : "", name), is_scalar);
  return step ? action_of(*step) : Action{};
}

Action decode_dual(Decoder& first, Decoder& second) {
  const VectorStep step = decode_dual_half(first);
  return action_of(step, decode_dual_half(second));
}

}  // namespace tilewright::amdgcn
