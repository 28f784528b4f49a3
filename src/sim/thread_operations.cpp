#include "sim/thread_operations.h"

#include <cstdio>

#include "ir/print_format.h"
#include "numeric/convert.h"

namespace tilewright::sim {
namespace {

constexpr int kMaskLanes = 32;

std::string printed(uint64_t bits, DType type) {
  if (is_float(type)) return fmt::format("{:.{}g}", numeric::to_double(bits, type), ir::printed_digits(type));
  return is_signed(type) ? std::to_string(static_cast<int64_t>(bits)) : std::to_string(bits);
}

Mask named_by(const Warp& warp, Register mask, int lane) {
  return static_cast<Mask>(warp.read(mask, lane)) << lane / kMaskLanes * kMaskLanes & warp.lanes;
}

}  // namespace

void require_named_lanes(const Warp& warp, Register mask, std::string_view what) {
  for_lanes(warp.active, [&](int lane) {
    const Mask named = named_by(warp, mask, lane);
    if ((named & lane_bit(lane)) == 0)
      fault(warp, lane_bit(lane), "runs {} whose mask {:#x} leaves it out", what, warp.read(mask, lane));
    if (const Mask absent = named & ~warp.active) {
      fault(warp, lane_bit(lane),
            "runs {} whose mask {:#x} names lane {}, which is not here; give the mask of those that are",
            what, warp.read(mask, lane), std::countr_zero(absent));
    }
  });
}

void warp_operation(Warp& warp) {
  const Operation& operation = *warp.operation;
  const ir::WarpOperation& statement = *operation.stmt->as<ir::WarpOperation>();
  const bool is_ballot = statement.kind == ir::WarpOperationKind::Ballot;
  if (statement.mask.defined()) require_named_lanes(warp, operation.c, is_ballot ? "a vote" : "a shuffle");
  const Mask votes = is_ballot ? warp.where(operation.a) : 0;
  for_lanes(warp.active, [&](int lane) {
    const auto half = static_cast<Mask>(warp.read(operation.c, lane));
    const Mask taking_part = (half | half << kMaskLanes) & warp.active;
    const int64_t flip = statement.kind == ir::WarpOperationKind::ShuffleXor ? lane : 0;
    const auto source =
        static_cast<int>((warp.read(operation.b, lane) ^ flip) & (warp.cluster().target.lanes - 1));
    // What the hardware reads from a lane that takes no part is undefined.
    const uint64_t shuffled =
        (taking_part & lane_bit(source)) != 0 ? warp.read(operation.a, source) : UINT32_MAX;
    warp.registers[operation.out.at + lane] = is_ballot ? votes & taking_part : shuffled;
  });
}

void print_line(const Warp& warp) {
  const Operation& operation = *warp.operation;
  const ir::Print& statement = *operation.stmt->as<ir::Print>();
  std::string lines;
  for_lanes(warp.active, [&](int lane) {
    for (size_t i = 0; i < statement.values.size(); ++i)
      lines +=
          statement.texts[i] + printed(warp.read(operation.coordinates[i], lane), statement.values[i]->type);
    lines += statement.texts.back() + "\n";
  });
  std::fwrite(lines.data(), 1, lines.size(), stdout);
  std::fflush(stdout);
}

void check_assertion(const Warp& warp) {
  const Mask failing = warp.active & ~warp.where(warp.operation->a);
  if (failing == 0) return;
  const ir::Assert& statement = *warp.operation->stmt->as<ir::Assert>();
  fault(warp, lane_bit(std::countr_zero(failing)), "fails an {}: {}",
        statement.assumed ? "assumption" : "assertion", statement.message);
}

}  // namespace tilewright::sim
