#include <cstring>

#include "amdgcn/transfer.h"

namespace tilewright::amdgcn {
namespace {

/// Compilers widen a scalar load past the end of its data, as far as the address's alignment makes safe.
/// The bytes past the end are poison.
void read_widened(GlobalMemory& memory, uint64_t address, int bytes, void* to) {
  const uint64_t room = memory.room(address, Access::Read);
  const bool may_be_widened = room > 0 && address % std::bit_ceil<uint64_t>(bytes) == 0;
  const int size = may_be_widened ? std::min<uint64_t>(room, bytes) : bytes;
  std::memset(to, std::to_integer<int>(kPoison), bytes);
  std::memcpy(to, memory.at(address, size, Access::Read, -1), size);
}

}  // namespace

Action decode_scalar_memory(Decoder& decoder) {
  std::string_view suffix = decoder.name();
  const auto parsed = strip_prefix(suffix, "s_load_") ? parse_transfer(suffix) : std::nullopt;
  if (!parsed) return {};
  const Operand result = decoder.loads(decoder.next(), Queue::Scalar);
  const Operand base = decoder.source();
  const Operand offset = decoder.source();
  const int64_t more = decoder.number("offset").value_or(0);
  decoder.skip_cache_policy();
  return [=, transfer = *parsed](Wave& wave) {
    // The hardware drops the low bits of an address that is not aligned.
    const uint64_t address =
        (wave.read(base) + wave.read(offset) + more) & ~uint64_t(std::min(transfer.bytes, 4) - 1);
    std::array<uint32_t, 16> words{};
    read_widened(wave.group->global, address, transfer.bytes, words.data());
    if (transfer.sign_extends) words[0] = sign_extend(words[0], 8 * transfer.bytes);
    std::copy_n(words.begin(), result.count, wave.s.begin() + result.index);
    wave.waits.issue(Queue::Scalar, *wave.instruction, result);
  };
}

}  // namespace tilewright::amdgcn
