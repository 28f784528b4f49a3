#pragma once

#include "ir/stmt.h"

// The rules that a single statement must keep. Each throws CompileError, naming `where`.
namespace tilewright::lang {

void check_gemm(const ir::Gemm& gemm, SourceLocation where);
void check_reduce(const ir::Reduce& reduce, SourceLocation where);

/// Refuses a loop whose iterations plainly write one element, or that indexes a thread's own array.
void check_parallel(const ir::Parallel& loop, SourceLocation where);

}  // namespace tilewright::lang
