#pragma once

#include "amdgcn/decoder.h"
#include "amdgcn/wave.h"

// What the memory instructions share: the data that one lane moves, and atomic updates.
namespace tilewright::amdgcn {

struct Transfer {
  int bytes = 0;
  bool sign_extends = false;
  /// A d16 form touches one half of its register.
  bool half = false;
  bool high = false;

  /// The part of the registers that it touches.
  Operand narrow(Operand data, Access access) const;
  void load(Wave& wave, const Operand& data, int lane, const std::byte* from) const;
  /// Only the first `size` bytes.
  static void store(const Wave& wave, const Operand& data, int lane, std::byte* to, int size);
};

/// From the end of a mnemonic, in any generation's spelling: "dwordx4", "b128", "ubyte_d16_hi", "d16_hi_u8".
std::optional<Transfer> parse_transfer(std::string_view suffix);

struct Atomic {
  int bytes = 0;
  /// Only a compare-and-swap has `expected`.
  uint64_t (*update)(uint64_t old, uint64_t value, uint64_t expected) = nullptr;
  bool compares = false;

  /// Returns the old value. Other CPU threads may be updating the same place.
  uint64_t apply(std::byte* place, uint64_t value, uint64_t expected) const;
};

/// From the end of a mnemonic: "add", "umax_x2", "cmpswap_b64", "pk_add_bf16".
std::optional<Atomic> parse_atomic(std::string_view suffix);

/// `count` of an operand's registers, from its `first`.
inline Operand slice(Operand operand, int first, int count) {
  operand.index += first;
  operand.count = count;
  return operand;
}

}  // namespace tilewright::amdgcn
