#include "runtime/alignment.h"

#include <algorithm>

#include "runtime/nibbles.h"

namespace tilewright::runtime {
namespace {

constexpr int64_t kStrideLimitBytes = int64_t{1} << 40;

int alignment_of(const Slot& slot, const Strided& tensor) {
  const int element = static_cast<int>(tensor.element_bytes);
  const auto is_unit = [](const Formula& stride) { return stride.constant() == 1; };
  const auto unit = std::find_if(slot.strides.rbegin(), slot.strides.rend(), is_unit);
  if (unit == slot.strides.rend() || tensor.empty()) return element;

  int64_t bits = tensor.address;
  for (std::size_t i = 0; i < tensor.axes.size(); ++i) {
    const auto [extent, stride] = tensor.axes[i];
    if (stride <= 0 || stride >= kStrideLimitBytes / element) return element;
    bits |= (&slot.strides[i] == &*unit ? extent : stride) * element;
  }
  if (bits % 16 == 0) return 16;
  // A row declared this short, such as a vector's lanes, is best moved whole.
  const int64_t row =
      slot.shape[&*unit - slot.strides.data()].constant().value_or(0) / (is_sub_byte(slot.dtype) ? 2 : 1);
  for (const int bytes : {8, 2}) {
    if (row == bytes / element && row > 0 && bits % bytes == 0)
      return bits % 4 == 0 ? std::max(bytes, 4) : bytes;
  }
  return bits % 4 == 0 ? std::max(4, element) : element;
}

}  // namespace

std::vector<int> alignments_of(const Call& call) {
  std::vector<int> alignments(call.signature->parameter_count);
  for (int parameter = 0; parameter < call.signature->parameter_count; ++parameter) {
    const Slot& slot = call.signature->slots[parameter];
    if (slot.is_tensor) alignments[parameter] = alignment_of(slot, call.tensor(parameter));
  }
  return alignments;
}

std::vector<int> best_alignments(const Signature& signature) {
  // It serves as every address and every variable.
  constexpr int64_t kRound = 64;
  Call call{.signature = &signature, .values = std::vector<int64_t>(signature.slots.size(), kRound)};
  for (const Slot& slot : signature.parameters()) {
    for (std::size_t i = 0; i < slot.shape.size(); ++i) {
      call.axes.push_back({std::max<int64_t>(slot.shape[i].evaluate(call.values).value_or(0), 0),
                           slot.strides[i].evaluate(call.values).value_or(0)});
    }
    if (is_sub_byte(slot.dtype))
      count_in_bytes(std::span(call.axes).last(slot.shape.size()), packed_axis(slot));
  }
  return alignments_of(call);
}

}  // namespace tilewright::runtime
