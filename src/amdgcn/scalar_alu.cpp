// The scalar unit's integer instructions. Its float ones borrow the vector unit's table.
#include "amdgcn/bits.h"
#include "amdgcn/decoder.h"
#include "amdgcn/wave.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

enum class Scc { Untouched, NonZero };

struct ScalarOperation {
  U64 (*compute)(U64 a, U64 b, bool& scc);
  Type a;
  Type b;
  Scc scc;
};

class Table {
 public:
  /// The function takes a; a and b; or a, b and SCC, which it may set.
  template <class Result, class A = Result, class B = A, class F>
  void add(std::string_view names, Scc scc, F /*function*/) {
    const auto compute = [](U64 a, [[maybe_unused]] U64 b, [[maybe_unused]] bool& flag) -> U64 {
      using Bits = std::make_unsigned_t<Result>;
      if constexpr (std::is_invocable_v<F, A>) {
        return static_cast<Bits>(F{}(static_cast<A>(a)));
      } else if constexpr (std::is_invocable_v<F, A, B>) {
        return static_cast<Bits>(F{}(static_cast<A>(a), static_cast<B>(b)));
      } else {
        return static_cast<Bits>(F{}(static_cast<A>(a), static_cast<B>(b), flag));
      }
    };
    for (const std::string_view name : split(names, ' '))
      operations_.emplace(name, ScalarOperation{compute, kIntegerType<A>, kIntegerType<B>, scc});
  }

  /// As both `stem`_b32 and `stem`_b64.
  template <class F>
  void add_bitwise(std::string_view stems, Scc scc, F function) {
    for (const std::string_view stem : split(stems, ' ')) {
      add<U32>(std::string(stem) + "_b32", scc, function);
      add<U64>(std::string(stem) + "_b64", scc, function);
    }
  }

  const ScalarOperation* find(std::string_view name) const {
    const auto found = operations_.find(name);
    return found == operations_.end() ? nullptr : &found->second;
  }

 private:
  std::map<std::string, ScalarOperation, std::less<>> operations_;
};

U64 with_carry(U64 exact, bool& scc) {
  scc = exact >> 32 != 0;
  return exact;
}

I64 with_overflow(I64 exact, bool& scc) {
  scc = exact != static_cast<I32>(exact);
  return exact;
}

template <class T>
T choose(bool first, T a, T b, bool& scc) {
  scc = first;
  return first ? a : b;
}

constexpr Scc kKeep = Scc::Untouched;
constexpr Scc kTest = Scc::NonZero;

void add_arithmetic(Table& t) {
  t.add<U32>("s_add_u32 s_add_co_u32", kKeep, [](U64 a, U64 b, bool& scc) { return with_carry(a + b, scc); });
  t.add<U32>("s_sub_u32 s_sub_co_u32", kKeep, [](U64 a, U64 b, bool& scc) { return with_carry(a - b, scc); });
  t.add<U32>("s_addc_u32 s_add_co_ci_u32", kKeep,
             [](U64 a, U64 b, bool& c) { return with_carry(a + b + c, c); });
  t.add<U32>("s_subb_u32 s_sub_co_ci_u32", kKeep,
             [](U64 a, U64 b, bool& c) { return with_carry(a - b - c, c); });
  t.add<I32>("s_add_i32 s_add_co_i32", kKeep,
             [](I64 a, I64 b, bool& scc) { return with_overflow(a + b, scc); });
  t.add<I32>("s_sub_i32 s_sub_co_i32", kKeep,
             [](I64 a, I64 b, bool& scc) { return with_overflow(a - b, scc); });
  t.add<U32>("s_lshl1_add_u32", kKeep, [](U64 a, U64 b, bool& scc) { return with_carry((a << 1) + b, scc); });
  t.add<U32>("s_lshl2_add_u32", kKeep, [](U64 a, U64 b, bool& scc) { return with_carry((a << 2) + b, scc); });
  t.add<U32>("s_lshl3_add_u32", kKeep, [](U64 a, U64 b, bool& scc) { return with_carry((a << 3) + b, scc); });
  t.add<U32>("s_lshl4_add_u32", kKeep, [](U64 a, U64 b, bool& scc) { return with_carry((a << 4) + b, scc); });
  t.add<U64>("s_add_nc_u64", kKeep, [](U64 a, U64 b) { return a + b; });
  t.add<U64>("s_sub_nc_u64", kKeep, [](U64 a, U64 b) { return a - b; });
  t.add<U64>("s_mul_u64", kKeep, [](U64 a, U64 b) { return a * b; });
  t.add<U32>("s_mul_i32", kKeep, [](U32 a, U32 b) { return a * b; });
  t.add<U32>("s_mul_hi_u32", kKeep, [](U64 a, U64 b) { return a * b >> 32; });
  t.add<I32>("s_mul_hi_i32", kKeep, [](I64 a, I64 b) { return a * b >> 32; });
  t.add<I32>("s_min_i32", kKeep, [](I32 a, I32 b, bool& scc) { return choose(a < b, a, b, scc); });
  t.add<U32>("s_min_u32", kKeep, [](U32 a, U32 b, bool& scc) { return choose(a < b, a, b, scc); });
  t.add<I32>("s_max_i32", kKeep, [](I32 a, I32 b, bool& scc) { return choose(a > b, a, b, scc); });
  t.add<U32>("s_max_u32", kKeep, [](U32 a, U32 b, bool& scc) { return choose(a > b, a, b, scc); });
  t.add<I32>("s_abs_i32", kTest, [](I64 a) { return std::abs(a); });
  t.add<U32>("s_absdiff_i32", kTest, [](U32 a, U32 b) { return std::abs(sign_extend(a - b, 32)); });
  t.add<U32>("s_sext_i32_i8", kKeep, [](U32 a) { return sign_extend(a, 8); });
  t.add<U32>("s_sext_i32_i16", kKeep, [](U32 a) { return sign_extend(a, 16); });
}

void add_logic(Table& t) {
  t.add_bitwise("s_mov", kKeep, [](auto a) { return a; });
  t.add_bitwise("s_cselect s_cmov", kKeep, [](auto a, auto b, bool& scc) { return scc ? a : b; });
  t.add_bitwise("s_not", kTest, [](auto a) { return ~a; });
  t.add_bitwise("s_and", kTest, [](auto a, auto b) { return a & b; });
  t.add_bitwise("s_or", kTest, [](auto a, auto b) { return a | b; });
  t.add_bitwise("s_xor", kTest, [](auto a, auto b) { return a ^ b; });
  t.add_bitwise("s_nand", kTest, [](auto a, auto b) { return ~(a & b); });
  t.add_bitwise("s_nor", kTest, [](auto a, auto b) { return ~(a | b); });
  t.add_bitwise("s_xnor", kTest, [](auto a, auto b) { return ~(a ^ b); });
  t.add_bitwise("s_andn1 s_and_not0", kTest, [](auto a, auto b) { return ~a & b; });
  t.add_bitwise("s_andn2 s_and_not1", kTest, [](auto a, auto b) { return a & ~b; });
  t.add_bitwise("s_orn1 s_or_not0", kTest, [](auto a, auto b) { return ~a | b; });
  t.add_bitwise("s_orn2 s_or_not1", kTest, [](auto a, auto b) { return a | ~b; });
  t.add<U32>("s_pack_ll_b32_b16", kKeep, [](U32 a, U32 b) { return (a & 0xffff) | b << 16; });
  t.add<U32>("s_pack_lh_b32_b16", kKeep, [](U32 a, U32 b) { return (a & 0xffff) | (b & 0xffff0000); });
  t.add<U32>("s_pack_hl_b32_b16", kKeep, [](U32 a, U32 b) { return a >> 16 | b << 16; });
  t.add<U32>("s_pack_hh_b32_b16", kKeep, [](U32 a, U32 b) { return a >> 16 | (b & 0xffff0000); });
}

void add_bit_fields(Table& t) {
  const auto left = [](auto a, U32 b) { return a << b % kBits<decltype(a)>; };
  const auto right = [](auto a, U32 b) { return a >> b % kBits<decltype(a)>; };
  const auto extract = [](auto a, U32 b) { return extract_bits(a, field(b, 0, 6), field(b, 16, 7)); };
  t.add<U32>("s_lshl_b32", kTest, left);
  t.add<U64, U64, U32>("s_lshl_b64", kTest, left);
  t.add<U32>("s_lshr_b32", kTest, right);
  t.add<U64, U64, U32>("s_lshr_b64", kTest, right);
  t.add<I32>("s_ashr_i32", kTest, right);
  t.add<I64, I64, U32>("s_ashr_i64", kTest, right);
  t.add<U32>("s_bfe_u32", kTest, extract);
  t.add<I32>("s_bfe_i32", kTest, extract);
  t.add<U64, U64, U32>("s_bfe_u64", kTest, extract);
  t.add<I64, I64, U32>("s_bfe_i64", kTest, extract);
  t.add<U32>("s_bfm_b32", kKeep, [](U32 a, U32 b) { return low_bits(a % 32) << b % 32; });
  t.add<U64, U32>("s_bfm_b64", kKeep, [](U32 a, U32 b) { return low_bits(a % 64) << b % 64; });
  t.add_bitwise("s_bitset0", kKeep, [](auto a, auto b) { return b & ~(U64{1} << a % kBits<decltype(b)>); });
  t.add_bitwise("s_bitset1", kKeep, [](auto a, auto b) { return b | U64{1} << a % kBits<decltype(b)>; });
  t.add_bitwise("s_bitcmp0", kTest, [](auto a, auto b) { return ~a >> b % kBits<decltype(a)> & 1; });
  t.add_bitwise("s_bitcmp1", kTest, [](auto a, auto b) { return a >> b % kBits<decltype(a)> & 1; });
  t.add_bitwise("s_brev", kKeep, [](auto a) { return reverse_bits(a); });
  t.add_bitwise("s_bcnt0_i32", kTest, [](auto a) { return std::popcount(~a); });
  t.add_bitwise("s_bcnt1_i32", kTest, [](auto a) { return std::popcount(a); });
  t.add_bitwise("s_ff0_i32", kKeep, [](auto a) { return first_one_from_bottom(~a); });
  t.add_bitwise("s_ff1_i32 s_ctz_i32", kKeep, [](auto a) { return first_one_from_bottom(a); });
  t.add<U32>("s_flbit_i32_b32 s_clz_i32_u32", kKeep, [](U32 a) { return first_one_from_top(a); });
  t.add<U32, U64>("s_flbit_i32_b64 s_clz_i32_u64", kKeep, [](U64 a) { return first_one_from_top(a); });
  t.add<I32>("s_flbit_i32 s_cls_i32", kKeep, [](I32 a) { return first_unlike_sign(a); });
  t.add<I32, I64>("s_flbit_i32_i64 s_cls_i32_i64", kKeep, [](I64 a) { return first_unlike_sign(a); });
}

const ScalarOperation* find_operation(std::string_view name) {
  static const Table table = [] {
    Table t;
    add_arithmetic(t);
    add_logic(t);
    add_bit_fields(t);
    return t;
  }();
  return table.find(name);
}

Action compute(const ScalarOperation& operation, const Operand& result, const Operand& a, const Operand& b,
               const Operand& saved_b = {}) {
  return [=](Wave& wave) {
    const U64 second = wave.read(b);
    const U64 value = operation.compute(wave.read(a), second, wave.scc);
    if (operation.scc == Scc::NonZero) wave.scc = value != 0;
    wave.write(saved_b, second);
    wave.write(result, value);
  };
}

Action decode_comparison(Decoder& d) {
  const std::vector<std::string_view> parts = split(d.name(), '_');
  if (parts.size() != 4 || !one_of(parts[1], "cmp cmpk") || !one_of(parts[3], "i32 u32 u64")) return {};
  const auto relations = relations_of(parts[2]);
  if (!relations) return {};
  const bool is_signed = parts[3] == "i32";
  const Type type{Type::Kind::Unsigned, parts[3] == "u64" ? 64 : 32};
  const Operand a = d.source(type);
  Operand b = d.source(type);
  if (parts[1] == "cmpk") b.value = is_signed ? sign_extend(d.immediate(), 16) : d.immediate();
  return [=, relations = *relations, mask = low_bits(type.bits)](Wave& wave) {
    const U64 x = wave.read(a) & mask;
    const U64 y = wave.read(b) & mask;
    wave.scc = is_signed ? holds<I32>(x, y, relations) : holds(x, y, relations);
  };
}

/// The forms with a 16-bit constant.
Action decode_short(Decoder& d) {
  static const std::map<std::string_view, std::string_view> long_forms = {
      {"s_movk_i32", "s_mov_b32"},    {"s_cmovk_i32", "s_cmov_b32"}, {"s_addk_i32", "s_add_i32"},
      {"s_addk_co_i32", "s_add_i32"}, {"s_mulk_i32", "s_mul_i32"},
  };
  const auto found = long_forms.find(d.name());
  if (found == long_forms.end()) return {};
  const Operand result = d.destination();
  d.skip(1);
  return compute(*find_operation(found->second), result,
                 {.value = static_cast<U64>(sign_extend(d.immediate(), 16))}, result);
}

Action decode_save_exec(Decoder& d) {
  constexpr std::string_view kInfix = "_saveexec";
  const size_t at = d.name().find(kInfix);
  if (at == std::string_view::npos) return {};
  const ScalarOperation* operation = find_operation(std::string(d.name()).erase(at, kInfix.size()));
  if (operation == nullptr) return {};
  const Operand exec = Decoder::scalar(kExec, operation->a.bits / 32);
  const Operand saved = d.destination();
  return compute(*operation, exec, d.source(operation->a), exec, saved);
}

Action decode_relative_move(Decoder& d) {
  if (!one_of(d.name(), "s_movrels_b32 s_movrels_b64 s_movreld_b32 s_movreld_b64")) return {};
  const Operand to = d.destination();
  const Operand from = d.source({Type::Kind::Unsigned, 32 * to.count});
  if (d.name().starts_with("s_movrels"))
    return [=](Wave& wave) { wave.write(to, wave.read(wave.relative(from, wave.s[kM0], false))); };
  return [=](Wave& wave) { wave.write(wave.relative(to, wave.s[kM0], true), wave.read(from)); };
}

}  // namespace

Action decode_scalar_alu(Decoder& decoder) {
  if (!decoder.name().starts_with("s_")) return {};
  if (const ScalarOperation* operation = find_operation(decoder.name())) {
    const Operand result = decoder.name().starts_with("s_bitcmp") ? Operand{} : decoder.destination();
    const Operand a = decoder.source(operation->a);
    // With one source, the second is the destination: s_cmov and s_bitset read it.
    return compute(*operation, result, a, decoder.remaining() > 0 ? decoder.source(operation->b) : result);
  }
  for (const auto kind : {decode_comparison, decode_short, decode_save_exec, decode_relative_move}) {
    if (Action action = kind(decoder)) return action;
  }
  return {};
}

}  // namespace tilewright::amdgcn
