#include "migrate/ptx_forms.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "migrate/tokens.h"

namespace tilewright::migrate {
namespace {

struct Row {
  std::string_view opcodes;
  /// What each of its types may be, with `|` between them.
  std::string_view types;
  /// A letter for each: d is written, p is written and may be a pair, s is read, a is an address, and D and S
  /// may be vectors. Those after a `?` are optional.
  std::string_view operands;
  std::string_view qualifiers;
  /// It needs one of these.
  std::string_view required;
};

#define INTEGERS "u16 u32 u64 s16 s32 s64"
#define BITS "b16 b32 b64"
#define HALVES "f16 f16x2 bf16 bf16x2"
#define SCALARS BITS " " INTEGERS " f32 f64"
#define STORED SCALARS " b8 u8 s8"
#define CONVERTED INTEGERS " u8 s8 f16 bf16 f32 f64"
#define ROUNDINGS "rn rz rm rp"
#define COMPARISONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan"
#define SPACES "global shared "
#define ORDERS "relaxed acquire release acq_rel cta gpu sys "
#define ATOMICS "add and or xor min max inc dec"

constexpr Row kRows[] = {
    {"add sub", INTEGERS, "dss", "cc"},
    {"add sub", "s32", "dss", "sat"},
    {"addc subc", INTEGERS, "dss", "cc"},
    {"mul", INTEGERS, "dss", "", "lo hi"},
    {"mad madc", INTEGERS, "dsss", "cc", "lo hi"},
    {"mul", "u16 u32 s16 s32", "dss", "", "wide"},
    {"mad", "u16 u32 s16 s32", "dsss", "", "wide"},
    {"mul24", "u32 s32", "dss", "", "lo hi"},
    {"mad24", "u32 s32", "dsss", "", "lo hi"},
    {"div rem min max", INTEGERS, "dss"},
    {"sad", INTEGERS, "dsss"},
    {"abs neg", "s16 s32 s64", "ds"},
    {"dp4a", "u32 s32|u32 s32", "dsss"},
    {"dp2a", "u32 s32|u32 s32", "dsss", "", "lo hi"},

    {"and or xor", BITS " pred", "dss"},
    {"not cnot", BITS " pred", "ds"},
    {"shl shr", BITS " " INTEGERS, "dss"},
    {"shf", "b32", "dsss", "wrap clamp", "l r"},
    {"popc clz brev", "b32 b64", "ds"},
    {"bfind", "u32 u64 s32 s64", "ds", "shiftamt"},
    {"bfe", "u32 u64 s32 s64", "dsss"},
    {"bfi", "b32 b64", "dssss"},
    {"lop3", "b32", "dssss"},
    {"prmt", "b32", "dsss", "f4e b4e rc8 ecl ecr rc16"},

    {"add sub mul", "f32", "dss", ROUNDINGS " ftz sat"},
    {"add sub mul", HALVES " f64", "dss", "rn ftz sat"},
    {"fma mad", "f32", "dsss", ROUNDINGS " ftz sat"},
    {"fma mad", HALVES " f64", "dsss", "rn ftz sat relu"},
    {"div", "f32", "dss", ROUNDINGS " approx full ftz"},
    {"div", "f64", "dss", "rn"},
    {"rcp sqrt", "f32", "ds", ROUNDINGS " approx ftz"},
    {"rcp sqrt rsqrt", "f64", "ds", "rn approx ftz"},
    {"rsqrt ex2 lg2 sin cos tanh", HALVES " f32", "ds", "ftz", "approx"},
    {"abs neg", HALVES " f32 f64", "ds", "ftz"},
    {"min max", HALVES " f32 f64", "dss", "ftz NaN"},
    {"copysign", "f32 f64", "dss"},

    {"setp", SCALARS " f16 bf16", "pss", "ftz", COMPARISONS},
    {"setp", SCALARS " f16 bf16", "psss", COMPARISONS " ftz", "and or xor"},
    {"set", "u32 s32 f32|" SCALARS, "dss", "ftz", COMPARISONS},
    {"selp", SCALARS, "dsss"},
    {"slct", SCALARS "|s32 f32", "dsss"},
    {"mov", SCALARS " pred", "DS"},
    {"cvt", CONVERTED "|" CONVERTED, "ds", ROUNDINGS " rni rzi rmi rpi ftz sat"},
    {"cvt", "f16 bf16 tf32|f32", "ds", "relu satfinite", "rn rz rna"},
    {"cvt", "f16x2 bf16x2 e4m3x2 e5m2x2|f32", "dss", "relu satfinite", "rn rz"},
    {"cvt", "e4m3x2 e5m2x2|f16x2", "ds", "relu satfinite", "rn"},
    {"cvt", "f16x2|e4m3x2 e5m2x2", "ds", "relu", "rn"},
    {"cvt", "u16 s16|s32", "dss", "sat", "pack"},
    {"cvt", "u8 s8|s32|b32", "dsss", "sat", "pack"},
    {"cvta", "u32 u64", "ds", "to", "global shared"},

    {"ld ldu", STORED, "Da", SPACES ORDERS "volatile v2 v4 v8"},
    {"st", STORED, "aS", SPACES ORDERS "volatile v2 v4 v8"},
    {"atom", "b32 b64 u32 u64 s32 s64 f32 f64 " HALVES, "das", SPACES ORDERS "noftz", ATOMICS " exch"},
    {"atom", BITS, "dass", SPACES ORDERS, "cas"},
    {"red", "b32 b64 u32 u64 s32 s64 f32 f64 " HALVES, "as", SPACES ORDERS "noftz", ATOMICS},
    {"membar fence", "", "", "sc acq_rel", "cta gl gpu sys"},
    {"bar barrier", "", "s", "cta aligned warp", "sync"},

    {"shfl", "b32", "pssss", "sync", "up down bfly idx"},
    {"vote", "pred b32", "dss", "sync", "all any uni ballot"},
    {"redux", "b32 u32 s32", "dss", "sync", "add min max and or xor"},
    {"activemask", "b32", "d"},
    {"trap", "", ""},

    {"ldmatrix", "b16", "Da", "sync aligned m8n8 trans shared", "x1 x2 x4"},
    {"stmatrix", "b16", "aS", "sync aligned m8n8 trans shared", "x1 x2 x4"},
    {"movmatrix", "b16", "ds", "sync aligned m8n8", "trans"},
    {"cp", "", "aas?s", "async shared global", "ca cg"},
    {"cp", "", "", "async", "commit_group wait_all"},
    {"cp", "", "s", "async", "wait_group"},
};

constexpr std::string_view kTypes = STORED " " HALVES " pred tf32 e4m3x2 e5m2x2";
constexpr std::string_view kWithoutEffect =
    "prefetch prefetchu createpolicy applypriority nanosleep pmevent setmaxnreg";

struct Words {
  std::string_view opcode;
  std::vector<std::string_view> types;
  std::vector<std::string_view> qualifiers;
  std::string name;
  /// It has a last operand that only steers caches.
  bool has_policy = false;
};

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = 0; at < text.size(); at += parts.back().size() + 1) {
    parts.push_back(text.substr(at, text.find(separator, at) - at));
  }
  return parts;
}

Words words_of(std::string_view name) {
  const std::vector<std::string_view> parts = split(name, '.');
  Words words{.opcode = parts[0], .name = std::string(parts[0])};
  const bool moves = among(words.opcode, "ld st");
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::string_view word = parts[i] == "shared::cta" ? "shared" : parts[i];
    words.has_policy |= word == "L2::cache_hint";
    if (word.starts_with("L1::") || word.starts_with("L2::")) continue;
    if (moves && among(word, "weak nc ca cg cs lu wb wt")) continue;
    (among(word, kTypes) ? words.types : words.qualifiers)
        .push_back(moves && word == "cv" ? "volatile" : word);
    words.name += fmt::format(".{}", moves && word == "cv" ? "volatile" : word);
  }
  return words;
}

bool takes_words(const Row& row, const Words& words) {
  const std::vector<std::string_view> types = split(row.types, '|');
  const auto required = [&](std::string_view word) { return among(word, row.required); };
  const auto allowed = [&](std::string_view word) { return required(word) || among(word, row.qualifiers); };
  return std::equal(words.types.begin(), words.types.end(), types.begin(), types.end(), among) &&
         std::all_of(words.qualifiers.begin(), words.qualifiers.end(), allowed) &&
         std::count_if(words.qualifiers.begin(), words.qualifiers.end(), required) == !row.required.empty();
}

/// The length that the qualifiers give a vector operand. 0 for `mov`, which packs any.
size_t vector_length(const Words& words) {
  for (const std::string_view word : words.qualifiers) {
    if (among(word, "v2 v4 v8 x1 x2 x4")) return word[1] - '0';
  }
  return words.opcode == "mov" ? 0 : 1;
}

bool fits(char letter, const PtxOperand& operand, size_t length) {
  if (letter == 'a') return operand.kind == PtxOperand::kAddress;
  if (letter == 'p' && operand.kind == PtxOperand::kPair) return true;
  if (letter != 'D' && letter != 'S') return operand.kind == PtxOperand::kValue;
  const size_t count = operand.values.size();
  return (operand.kind == PtxOperand::kValue || operand.kind == PtxOperand::kVector) &&
         (length == 0 ? count <= 2 || count == 4 : count == length);
}

bool takes_operands(const Row& row, const Words& words, const std::vector<PtxOperand>& operands) {
  std::string letters(row.operands);
  const size_t least = std::min(letters.find('?'), letters.size());
  std::erase(letters, '?');
  const size_t count = operands.size() - (words.has_policy ? 1 : 0);
  if (count < least || count > letters.size()) return false;
  for (size_t i = 0; i < count; ++i) {
    if (!fits(letters[i], operands[i], vector_length(words))) return false;
  }
  return true;
}

}  // namespace

PtxForm find_form(const PtxStatement& instruction) {
  const Words words = words_of(instruction.name);
  if (among(words.opcode, kWithoutEffect)) return {};
  bool known = false;
  for (const Row& row : kRows) {
    if (!among(words.opcode, row.opcodes) || !takes_words(row, words)) continue;
    known = true;
    if (!takes_operands(row, words, instruction.operands)) continue;
    return {words.name, instruction.operands.size() - words.has_policy,
            row.operands.find_first_of("dpD") == 0};
  }
  const char* reason = !known ? ""
                       : among(words.opcode, "bar barrier")
                           ? " with a thread count, since SYCL has no barrier "
                             "for part of a work-group"
                           : " with these operands";
  throw PtxError(instruction.begin, fmt::format("PTX {} has no translation{}", instruction.name, reason));
}

}  // namespace tilewright::migrate
