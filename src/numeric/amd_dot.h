#pragma once

#include "numeric/dot.h"
#include "numeric/terms.h"

// The definitions of AMD's rules, for `dot`.
namespace tilewright::numeric {

uint64_t evaluate(const Cdna2Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c);
uint64_t evaluate(const Cdna3Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c);
uint64_t evaluate(const Rdna3Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c);
uint64_t evaluate(const Rdna4Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c);

}  // namespace tilewright::numeric
