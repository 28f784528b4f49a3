#include "amdgcn/dpp.h"

#include "amdgcn/wave.h"

namespace tilewright::amdgcn {
namespace {

constexpr int kRow = 16;

int in_row(int lane, int position) {
  return position < 0 || position >= kRow ? -1 : lane / kRow * kRow + position;
}

struct Pattern {
  const char* name;
  int (*source)(int lane, int n);
};

constexpr std::array<Pattern, 13> kPatterns = {{
    {"row_shl", [](int lane, int n) { return in_row(lane, lane % kRow + n); }},
    {"row_shr", [](int lane, int n) { return in_row(lane, lane % kRow - n); }},
    {"row_ror", [](int lane, int n) { return in_row(lane, (lane + kRow - n) % kRow); }},
    {"row_share", in_row},
    {"row_newbcast", in_row},
    {"row_xmask", [](int lane, int n) { return lane ^ n; }},
    {"row_mirror", [](int lane, int) { return lane ^ 15; }},
    {"row_half_mirror", [](int lane, int) { return lane ^ 7; }},
    {"row_bcast", [](int lane, int n) { return lane / (n + 1) * (n + 1) - 1; }},
    {"wave_shl", [](int lane, int) { return lane + 1 < kMostLanes ? lane + 1 : -1; }},
    {"wave_shr", [](int lane, int) { return lane - 1; }},
    {"wave_rol", [](int lane, int) { return (lane + 1) % kMostLanes; }},
    {"wave_ror", [](int lane, int) { return (lane + kMostLanes - 1) % kMostLanes; }},
}};

bool decode_sources(Decoder& d, Dpp& dpp) {
  for (const char* name : {"quad_perm", "dpp8"}) {
    const std::vector<int> order = d.list(name);
    const int size = static_cast<int>(order.size());
    if (size == 0) continue;
    for (int lane = 0; lane < kMostLanes; ++lane) dpp.source[lane] = lane / size * size + order[lane % size];
    // dpp8 has no bound_ctrl, and behaves as if it were set.
    dpp.reads_zero = size == 8;
    return true;
  }
  for (const Pattern& pattern : kPatterns) {
    const auto argument = d.text(pattern.name);
    if (!argument) continue;
    const int n = parse_integer(*argument).value_or(0);
    for (int lane = 0; lane < kMostLanes; ++lane) dpp.source[lane] = pattern.source(lane, n);
    return true;
  }
  return false;
}

}  // namespace

uint64_t Dpp::gather(const uint32_t* from, uint64_t exec, Register& to) const {
  uint64_t lanes = exec & enabled;
  to.fill(0);
  for_lanes(lanes, [&](int lane) {
    if (source[lane] >= 0 && (reads_inactive || field(exec, source[lane], 1) != 0)) {
      to[lane] = from[source[lane]];
    } else if (!reads_zero) {
      lanes &= ~(uint64_t{1} << lane);
    }
  });
  return lanes;
}

std::optional<Dpp> decode_dpp(Decoder& decoder) {
  Dpp dpp;
  if (!decode_sources(decoder, dpp)) return std::nullopt;
  const int64_t rows = decoder.number("row_mask").value_or(0xf);
  const int64_t banks = decoder.number("bank_mask").value_or(0xf);
  for (int lane = 0; lane < kMostLanes; ++lane)
    dpp.enabled |= uint64_t{field(rows, lane / kRow, 1) & field(banks, lane / 4 % 4, 1)} << lane;
  dpp.reads_zero |= decoder.flag("bound_ctrl");
  dpp.reads_inactive = decoder.number("fi").value_or(0) != 0;
  return dpp;
}

}  // namespace tilewright::amdgcn
