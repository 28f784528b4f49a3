#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "arch/target.h"

namespace tilewright::amdgcn {

struct Wave;

constexpr int kMostLanes = 64;
using Register = std::array<uint32_t, kMostLanes>;

// Special registers have places in the scalar file, and AGPRs in the vector file.
constexpr int kVcc = 106;
constexpr int kTtmp = 108;
constexpr int kM0 = 124;
constexpr int kExec = 126;
constexpr int kScalarRegisters = 128;
constexpr int kFirstAgpr = 256;
constexpr int kVectorRegisters = 512;

// Where flat addresses reach LDS and scratch. No host address is this high.
constexpr uint64_t kSharedAperture = uint64_t{1} << 60;
constexpr uint64_t kPrivateAperture = uint64_t{2} << 60;

enum class Generation { Gfx9, Gfx11, Gfx12 };

/// What a kernel's code is decoded for.
struct Machine {
  const arch::Target* target;
  Generation generation;
  int lanes;
};

constexpr uint64_t low_bits(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }
constexpr uint32_t field(uint64_t bits, int first, int count) { return bits >> first & low_bits(count); }
constexpr int64_t sign_extend(uint64_t bits, int count) {
  return static_cast<int64_t>(bits << (64 - count)) >> (64 - count);
}

/// How an instruction reads an operand. It decides what a constant means.
struct Type {
  enum class Kind : uint8_t { Unsigned, Signed, Float, Mask };
  Kind kind = Kind::Unsigned;
  int bits = 32;
};

struct Operand {
  /// `off` and `null` are the constant 0, and what is written to them is dropped.
  enum class Kind : uint8_t { Constant, Scalar, Vector, Scc };
  Kind kind = Kind::Constant;
  int index = 0;
  int count = 0;
  uint64_t value = 0;
  /// The bits of the register that are meant.
  int shift = 0;
  int width = 32;
  bool sign_extends = false;
  bool absolute = false;
  bool negate = false;

  bool is_vector() const { return kind == Kind::Vector; }
};

/// Memory operations that a wait counter counts. The first two complete in order.
enum class Queue : uint8_t { VectorMemory, Lds, Scalar };
constexpr int kQueues = 3;

/// Halves of registers, numbered through the scalar file and then the vector file.
struct RegisterUse {
  int first = 0;
  int count = 0;
  bool written = false;
  /// Of a load's destination.
  std::optional<Queue> queue;
};

RegisterUse use_of(const Operand& operand);

using Action = std::function<void(Wave&)>;

struct Instruction {
  uint64_t address = 0;
  int bytes = 0;
  Action run;
  std::vector<RegisterUse> uses;
  /// How many it needs the kernel to have.
  int vgprs = 0;
  int agprs = 0;
  /// Without the encoding's suffix.
  std::string name;
  std::string text;
  bool is_matrix = false;
};

/// "`text` at address", for messages.
std::string describe(const Instruction& instruction);

}  // namespace tilewright::amdgcn
