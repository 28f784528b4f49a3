#include "emit/cuda_matrices.h"

#include <algorithm>

#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

/// How inline assembly sees the registers of an array.
struct RegisterClass {
  std::string_view type;
  char constraint;
  int bits;
};

RegisterClass register_class(DType type) {
  if (type == DType::Float32) return {"f32", 'f', 32};
  if (type == DType::Float64) return {"double", 'd', 64};
  return {"u32", 'r', 32};
}

/// Numbers the operands of one asm statement. Outputs come first.
class AsmOperands {
 public:
  /// Adds `count` elements of an array, and returns "{%0, %1}".
  std::string array(std::string_view name, std::string_view modifier, char constraint, int64_t count) {
    std::string list;
    for (int64_t i = 0; i < count; ++i) {
      list += (i == 0 ? "" : (i % kPerLine == 0 ? ",\"\n    \" " : ", ")) +
              one(fmt::format("{}[{}]", name, i), modifier, constraint);
    }
    return "{" + list + "}";
  }

  std::string one(std::string_view value, std::string_view modifier, char constraint) {
    std::string& list = modifier.empty() ? inputs_ : outputs_;
    if (!list.empty()) list += count_ % (kPerLine / 2) == 0 ? ",\n      " : ", ";
    list += fmt::format("\"{}{}\"({})", modifier, constraint, value);
    return fmt::format("%{}", count_++);
  }

  std::string statement(std::string_view text, bool touches_memory) const {
    return fmt::format("asm volatile(\n    \"{}\"\n    : {}\n    : {}{});", text, outputs_, inputs_,
                       touches_memory ? "\n    : \"memory\"" : "");
  }

 private:
  static constexpr int kPerLine = 16;
  std::string outputs_;
  std::string inputs_;
  int count_ = 0;
};

/// Builds a wrapper's parameters beside the arguments of a call to it.
struct Wrapper {
  AsmOperands assembly;
  std::string parameters;
  std::string arguments;

  void pass(std::string_view parameter, std::string_view argument) {
    parameters += fmt::format("{}{}", parameters.empty() ? "" : ", ", parameter);
    arguments += fmt::format("{}{}", arguments.empty() ? "" : ", ", argument);
  }

  std::string registers(std::string_view name, std::string_view modifier, DType type, int64_t slots,
                        const std::string& pointer) {
    const RegisterClass kind = register_class(type);
    pass(fmt::format("{}* {}", kind.type, name), fmt::format("({}*){}", kind.type, pointer));
    return assembly.array(name, modifier, kind.constraint, slots * bits_of(type) / kind.bits);
  }

  std::string scalar(std::string_view name, std::string_view type, char constraint,
                     const std::string& argument) {
    pass(fmt::format("{} {}", type, name), argument);
    return assembly.one(name, "", constraint);
  }

  std::string call(const std::string& name, std::string_view text, bool touches_memory,
                   Prelude& prelude) const {
    return fmt::format("{}({})",
                       prelude.function("void", name, parameters, assembly.statement(text, touches_memory)),
                       arguments);
  }
};

std::string identifier(std::string name) {
  for (const std::string_view noise : {".mma_async", ".sync", ".aligned", ".row.col"}) {
    if (const size_t at = name.find(noise); at != std::string::npos) name.erase(at, noise.size());
  }
  std::ranges::replace(name, '.', '_');
  return "tw_" + name;
}

/// Addresses and offsets count 16-byte units: the address in bits 0-13, the leading offset in 16-29, the
/// stride in 32-45, and the swizzle in 62-63.
std::string descriptor(const ir::MmaOperand& operand, Operands& operands, Prelude& prelude) {
  const ir::SharedMatrix& matrix = operand.shared.value();
  const uint64_t mode = matrix.swizzle_bytes == 128 ? 1 : (matrix.swizzle_bytes == 64 ? 2 : 3);
  const uint64_t fields = mode << 62 | static_cast<uint64_t>(matrix.stride_byte_offset / 16) << 32 |
                          static_cast<uint64_t>(matrix.leading_byte_offset / 16) << 16;
  const std::string tile = cuda_shared_address(operands.name(operand.start.buffer), prelude);
  const std::string helper =
      prelude.function("u64", "tw_matrix", "u32 tile, u32 chunk, u64 fields",
                       "return (fields >> 32 << 32) | ((tile >> 4 & 0x3fff) + chunk + u32(fields));");
  const Expr chunk = operand.start.indices[0] / (16 / bytes_of(operand.start.buffer->dtype));
  return fmt::format("{}({}, {}, {:#x})", helper, tile, operands.value(chunk), fields);
}

}  // namespace

std::string cuda_shared_address(const std::string& pointer, Prelude& prelude) {
  return fmt::format("{}({})",
                     prelude.function("u32", "tw_shared", "const void* pointer",
                                      "return __cvta_generic_to_shared(pointer);"),
                     pointer);
}

std::string cuda_mma(const ir::Mma& mma, Operands& operands, Prelude& prelude) {
  const arch::Instruction& instruction = *mma.instruction;
  Wrapper wrapper;
  const auto input = [&](std::string_view name, const ir::MmaOperand& operand, DType type,
                         const std::optional<layout::Layout>& lanes) {
    if (operand.shared) return wrapper.scalar(name, "u64", 'l', descriptor(operand, operands, prelude));
    return wrapper.registers(name, "", type, lanes.value().size(layout::Input::Register),
                             operands.address(operand.start));
  };
  const std::string d = wrapper.registers(
      "d", "+", instruction.d_type, instruction.d.size(layout::Input::Register), operands.address(mma.d));
  const std::string a = input("a", mma.a, instruction.a_type, instruction.a);
  const std::string b = input("b", mma.b, instruction.b_type, instruction.b);
  std::string name = identifier(instruction.name);
  if (!instruction.asynchronous) {
    return wrapper.call(name, fmt::format("{} {}, {}, {}, {};", instruction.name, d, a, b, d), false,
                        prelude);
  }
  const std::string accumulate = wrapper.scalar("accumulate", "u32", 'r', operands.value(mma.accumulate));
  std::string immediates = is_float(instruction.d_type) ? ", 1, 1" : "";
  name += '_';
  for (const ir::MmaOperand* operand : {&mma.a, &mma.b}) {
    const bool transposed = operand->shared && operand->shared->transposed;
    name += operand->shared ? (transposed ? 't' : 's') : 'r';
    if (operand->shared && instruction.transposes_shared) immediates += transposed ? ", 1" : ", 0";
  }
  return wrapper.call(name,
                      fmt::format("{{ .reg .pred p; setp.ne.b32 p, {}, 0; {} \"\n    \"{}, {}, {}, p{}; }}",
                                  accumulate, instruction.name, d, a, b, immediates),
                      true, prelude);
}

std::string cuda_matrix_move(const ir::MatrixMove& move, Operands& operands, Prelude& prelude) {
  Wrapper wrapper;
  const std::string words = wrapper.registers("words", move.store ? "" : "=", DType::UInt32, move.count,
                                              operands.address(move.registers));
  const std::string row =
      "[" + wrapper.scalar("row", "u32", 'r', cuda_shared_address(operands.address(move.row), prelude)) + "]";
  const std::string_view operation = move.store ? "stmatrix" : "ldmatrix";
  const std::string form = fmt::format("x{}{}", move.count, move.transposed ? ".trans" : "");
  return wrapper.call(identifier(fmt::format("{}.{}", operation, form)),
                      fmt::format("{}.sync.aligned.m8n8.{}.shared.b16 {}, {};", operation, form,
                                  move.store ? row : words, move.store ? words : row),
                      true, prelude);
}

std::string cuda_pin(const ir::Buffer& array, Operands& operands, Prelude& prelude) {
  const RegisterClass kind = register_class(array->dtype);
  const std::string helper =
      prelude.function("void", fmt::format("tw_pin_{}", kind.type), fmt::format("{}* registers", kind.type),
                       fmt::format("#pragma unroll\nfor (int i = 0; i < N; ++i) asm volatile(\"\" : "
                                   "\"+{}\"(registers[i]) : : \"memory\");",
                                   kind.constraint),
                       "int N");
  return fmt::format("{}<{}>(({}*){})", helper, array->elements() * bits_of(array->dtype) / kind.bits,
                     kind.type, operands.name(array));
}

}  // namespace tilewright::emit
