#pragma once

#include "tilewright/language.h"

namespace tilewright::test {

/// scale(X, alpha, Y) sets Y = alpha * X, for float32 vectors of any length, 1024 elements a block.
inline Program scale_program() {
  return lang::program("scale", [] {
    const Expr n = lang::dynamic("N");
    const lang::Buffer x = lang::tensor("X", {n}, DType::Float32);
    const Expr alpha = lang::scalar("alpha", DType::Float32);
    const lang::Buffer y = lang::tensor("Y", {n}, DType::Float32);
    lang::kernel({ceildiv(n, 1024)}, 128, [&](const Expr& block) {
      lang::parallel({1024}, [&](const Expr& i) { y(block * 1024 + i) = alpha * x(block * 1024 + i); });
    });
  });
}

}  // namespace tilewright::test
