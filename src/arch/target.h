#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/integers.h"

namespace tilewright::arch {

/// What passes ask about. They never ask for a target's name.
enum class Feature {
  /// Global to shared copies that a thread waits for later (cp.async).
  AsyncCopy,
  /// ldmatrix.
  MatrixLoad,
  /// stmatrix.
  MatrixStore,
  /// Whole boxes copied through a tensor map, completing on a barrier in shared memory (TMA, mbarrier).
  TensorCopy,
  /// Blocks that reach each other's shared memory, and multicast copies.
  Clusters,
  /// Warpgroups hand registers to one another (setmaxnreg).
  RegisterHandover,
  /// Conversions to and from OCP fp8.
  Fp8Conversion,
};

struct Target {
  std::string name;
  /// The chip whose rounding applies unless another is asked for, such as "h100".
  std::string chip;
  /// Major * 10 + minor.
  int compute_capability = 0;
  /// Whether later chips run this target's code.
  bool forward_compatible = true;
  int lanes = 32;
  int max_threads = 1024;
  /// 32-bit registers.
  int registers_per_thread = 255;
  int registers_per_multiprocessor = 65536;
  int shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;
  int banks = 32;
  int bank_bytes = 4;
  /// Of `chip`. It guides cost models, and the simulator runs this many persistent blocks.
  int multiprocessors = 0;
  std::vector<Feature> features;

  bool has(Feature feature) const;
};

std::span<const Target> targets();

/// Throws ArgumentError, listing the targets, for an unknown name.
const Target& find_target(std::string_view name);

}  // namespace tilewright::arch
