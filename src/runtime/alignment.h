#pragma once

#include <vector>

#include "runtime/call.h"

// Alignment classes, in the sense of passes::LowerOptions::alignments: 16 bytes, 4, the element's size,
// or that of a row declared as 8 or 2 bytes. Few classes mean few variants of a kernel. A scalar's entry is
// 0.
namespace tilewright::runtime {

/// An output that is not yet allocated counts as having an aligned address.
std::vector<int> alignments_of(const Call& call);

/// The classes that the declared shapes allow, given aligned addresses and round dynamic sizes.
std::vector<int> best_alignments(const Signature& signature);

}  // namespace tilewright::runtime
