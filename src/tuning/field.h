#pragma once

#include "tuning/protocol.h"
#include "tuning/sweep.h"

namespace tilewright::tuning {

/// The candidates of a sweep that could be built.
struct Field {
  std::string name;
  std::vector<Entry> entries;
  /// For each label, the parameters that its candidate takes, as text.
  std::vector<std::string> signatures;
  std::vector<Trial> refused;
  /// Of each entry's program, whatever lines it stands on.
  std::string digests;
};

/// Builds every candidate, or with TILEWRIGHT_TUNE_LIMIT only until that many have been seen to compile.
Field build_field(const Sweep& sweep);

/// Gives each entry its executor, and `target` unless it names one.
void direct(Field& field, bool on_gpu, const std::string& target);

/// A digest of all that decides a sweep's result on one model of GPU.
std::string key_of(const Field& field, const Sweep& sweep, const std::vector<Argument>& arguments);

}  // namespace tilewright::tuning
