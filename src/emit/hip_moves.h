#pragma once

#include "emit/dialect.h"

// CDNA4's moves into and out of LDS.
namespace tilewright::emit {

/// A statement, without its semicolon.
std::string direct_copy(const ir::Move& move, Operands& operands, Prelude& prelude);

/// An expression of the 8-byte type `word`.
std::string transposing_read(const ir::Move& move, const std::string& word, Operands& operands,
                             Prelude& prelude);

/// CDNA's wait until at most `count` of the wave's vector memory instructions are unfinished.
std::string wait_for_loads(int64_t count);

}  // namespace tilewright::emit
