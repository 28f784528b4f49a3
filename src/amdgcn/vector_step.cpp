#include "amdgcn/vector_step.h"

#include "amdgcn/wave.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

struct Outcome {
  LaneResults values;
  uint64_t lanes;
};

/// The low and high words of an operand that is not used as it stands.
using Staging = std::array<Register, 2>;

template <class F>
void transform(const U32*& words, Register& staging, int lanes, F&& change) {
  for (int lane = 0; lane < lanes; ++lane) staging[lane] = change(words[lane]);
  words = staging.data();
}

/// MODE has two bits for f32 and two for the others. The first keeps subnormal inputs, and the second
/// results.
bool flushes(const Wave& wave, Type type, bool result) {
  return type.kind == Type::Kind::Float &&
         field(wave.mode, (type.bits == 32 ? 4 : 6) + (result ? 1 : 0), 1) == 0;
}

void flush(Type type, Register& low, Register& high, int lanes) {
  const U32 exponent = type.bits == 16 ? 0x7c00 : type.bits == 32 ? 0x7f800000 : 0x7ff00000;
  const U32 sign = type.bits == 16 ? 0x8000 : 0x80000000;
  Register& top = type.bits == 64 ? high : low;
  for (int lane = 0; lane < lanes; ++lane) {
    if ((top[lane] & exponent) != 0) continue;
    const U32 zero = top[lane] & sign;
    low[lane] = 0;
    top[lane] = zero;
  }
}

LaneInput fetch(const Wave& wave, const Operand& operand, Type type, int lanes, Staging& staging) {
  if (operand.is_vector())
    return {wave.v[operand.index].data(), wave.v[operand.index + operand.count - 1].data()};
  const U64 value = wave.read(operand);
  if (type.kind == Type::Kind::Mask) {
    for (int lane = 0; lane < lanes; ++lane) staging[0][lane] = value >> lane & 1;
  } else {
    std::fill_n(staging[0].begin(), lanes, static_cast<U32>(value));
    if (type.bits == 64) std::fill_n(staging[1].begin(), lanes, static_cast<U32>(value >> 32));
  }
  return {staging[0].data(), staging[1].data()};
}

void select_field(LaneInput& input, const Operand& operand, int lanes, Staging& staging) {
  const int up = 32 - operand.width - operand.shift;
  const int down = 32 - operand.width;
  if (operand.sign_extends) {
    transform(input.low, staging[0], lanes, [=](U32 word) { return static_cast<I32>(word << up) >> down; });
  } else {
    transform(input.low, staging[0], lanes, [=](U32 word) { return word << up >> down; });
  }
}

void change_sign(LaneInput& input, const Operand& operand, Type type, int lanes, Staging& staging) {
  const U32 sign = type.bits == 16 ? 0x8000 : 0x80000000;
  const U32 keep = operand.absolute ? ~sign : ~0U;
  const U32 flip = operand.negate ? sign : 0;
  const bool wide = type.bits == 64;
  transform(wide ? input.high : input.low, staging[wide ? 1 : 0], lanes,
            [=](U32 word) { return (word & keep) ^ flip; });
}

void flush_input(LaneInput& input, Type type, int lanes, Staging& staging) {
  transform(input.low, staging[0], lanes, std::identity{});
  if (type.bits == 64) transform(input.high, staging[1], lanes, std::identity{});
  flush(type, staging[0], staging[1], lanes);
}

uint64_t permute(const Dpp& dpp, LaneInput& input, Type type, uint64_t exec, Staging& staging) {
  if (type.bits == 64) dpp.gather(input.high, exec, staging[1]);
  const uint64_t lanes = dpp.gather(input.low, exec, staging[0]);
  input = {staging[0].data(), staging[1].data()};
  return lanes;
}

/// The output modifiers. Clamping turns NaN into 0.
template <class T>
void scale_and_clamp(const VectorStep& step, LaneResults& values, int lanes) {
  for (int lane = 0; lane < lanes; ++lane) {
    double value = load_lane<T>({values.low.data(), values.high.data()}, lane) * step.output_scale;
    if (step.clamp) value = value > 0 ? std::min(value, 1.0) : 0;
    store_lane<T>(values, lane, value);
  }
}

void compute(const VectorStep& step, const Wave& wave, Outcome& outcome) {
  const Operation& operation = *step.operation;
  const int lanes = step.is_scalar ? 1 : wave.machine.lanes;
  outcome.lanes = step.is_scalar ? 1 : wave.exec();
  std::array<Staging, kMostInputs> staging;
  LaneInputs inputs{};
  for (int i = 0; i < operation.arity; ++i) {
    const Operand& operand = step.inputs[i];
    const Type type = operation.inputs[i];
    LaneInput& input = inputs[i];
    input = fetch(wave, operand, type, lanes, staging[i]);
    if (i == 0 && step.dpp) outcome.lanes = permute(*step.dpp, input, type, outcome.lanes, staging[i]);
    if (operand.width < 32) select_field(input, operand, lanes, staging[i]);
    if (field(step.widened, i, 1) != 0)
      transform(input.low, staging[i][0], lanes,
                [](U32 half) { return std::bit_cast<U32>(F32(from_half(half))); });
    if (operand.absolute || operand.negate) change_sign(input, operand, type, lanes, staging[i]);
    if (flushes(wave, type, false)) flush_input(input, type, lanes, staging[i]);
  }
  LaneResults& values = outcome.values;
  operation.loop(inputs, values, lanes);
  if (step.clamp || step.output_scale != 1) {
    const int bits = operation.result.bits;
    (bits == 16   ? scale_and_clamp<F16>
     : bits == 32 ? scale_and_clamp<F32>
                  : scale_and_clamp<F64>)(step, values, lanes);
  }
  if (flushes(wave, operation.result, true)) flush(operation.result, values.low, values.high, lanes);
}

void place_field(const VectorStep& step, const Register& old, Register& values, int lanes) {
  const Operand& result = step.result;
  const U32 mask = low_bits(result.width) << result.shift;
  const U32 kept = step.rest == VectorStep::Rest::Preserve ? ~mask : 0;
  const bool extends = step.rest == VectorStep::Rest::SignExtend;
  for (int lane = 0; lane < lanes; ++lane) {
    const U32 bits = extends ? sign_extend(values[lane], result.width) : field(values[lane], 0, result.width);
    values[lane] = bits << result.shift | (old[lane] & kept);
  }
}

void write_lanes(Wave& wave, int index, const Register& values, uint64_t lanes) {
  if (lanes == wave.all_lanes()) {
    std::copy_n(values.begin(), wave.machine.lanes, wave.v[index].begin());
  } else {
    for_lanes(lanes, [&](int lane) { wave.v[index][lane] = values[lane]; });
  }
}

void commit(const VectorStep& step, Wave& wave, Outcome& outcome) {
  LaneResults& values = outcome.values;
  const Operand& result = step.result;
  const bool compares = step.operation->result.kind == Type::Kind::Mask;
  if (step.is_scalar) {
    if (compares) wave.scc = values.flag[0] != 0;
    if (!compares) wave.write(result, values.low[0]);
    return;
  }
  if (!compares) {
    if (result.width < 32) place_field(step, wave.v[result.index], values.low, wave.machine.lanes);
    write_lanes(wave, result.index, values.low, outcome.lanes);
    if (result.count > 1) write_lanes(wave, result.index + 1, values.high, outcome.lanes);
  }
  if (compares || step.operation->flagged) {
    U64 mask = 0;
    for (int lane = 0; lane < wave.machine.lanes; ++lane) mask |= U64{values.flag[lane]} << lane;
    wave.write(step.flags, mask & outcome.lanes);
    wave.write(step.exec, mask & outcome.lanes);
  }
}

VectorStep indexed(VectorStep step, const Wave& wave) {
  for (int i = 0; i < 4; ++i) {
    Operand& operand = i < 3 ? step.inputs[i] : step.result;
    if (field(wave.indexed_operands, i, 1) != 0 && operand.is_vector())
      operand = wave.relative(operand, field(wave.s[kM0], 0, 8), i == 3);
  }
  return step;
}

void run(const VectorStep& step, Wave& wave) {
  Outcome outcome;
  compute(step, wave, outcome);
  commit(step, wave, outcome);
}

}  // namespace

Action action_of(const VectorStep& step) {
  return
      [step](Wave& wave) { wave.indexed_operands == 0 ? run(step, wave) : run(indexed(step, wave), wave); };
}

Action action_of(const VectorStep& first, const VectorStep& second) {
  return [first, second](Wave& wave) {
    if (wave.indexed_operands != 0) fail<KernelError>("indexed registers are not modelled for packed math");
    std::array<Outcome, 2> outcomes;
    compute(first, wave, outcomes[0]);
    compute(second, wave, outcomes[1]);
    commit(first, wave, outcomes[0]);
    commit(second, wave, outcomes[1]);
  };
}

}  // namespace tilewright::amdgcn
