#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>

// A libamdhip64.so whose device memory is host memory. It hands each launch to `StandInHip::execute`.
// Device 0 is an MI300X, 1 a W7900 and 2 an MI100.
namespace tilewright::test {

struct HipLaunch {
  std::span<const std::uint8_t> code_object;
  std::string entry;
  int device = 0;
  std::array<std::int64_t, 3> grid{};
  std::array<int, 3> block{};
  unsigned dynamic_shared_bytes = 0;
  void* stream = nullptr;
  std::span<const std::byte> arguments;
};

struct StandInHip {
  // Settings.
  int load_result = 0;
  /// As under stream capture: loading, allocating and waiting fail unless the thread has relaxed its mode.
  bool capturing = false;
  std::function<void(const HipLaunch&)> execute;

  // Records.
  int loads = 0;
  /// The live ones, with their sizes.
  std::map<void*, std::size_t> allocations;
  /// Each launch takes 2 ms, and each fill 100.
  float clock = 0;
};

}  // namespace tilewright::test
