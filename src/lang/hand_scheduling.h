#pragma once

#include "lang/builder.h"

// What a program needs to overlap copies and products by itself.
namespace tilewright::lang {

/// One mbarrier for each count of arrivals, ready for every thread of the block.
ir::Buffer allocate_barriers(Builder& builder, std::string name, const std::vector<int64_t>& arrivals);

/// A Sync on the mbarrier `barrier`, if that has a buffer.
void add_sync(Builder& builder, ir::SyncKind kind, int64_t count, const Operand& barrier, const Expr& value);

/// As ir::StartCopy.
void start_copy(Builder& builder, const Operand& source, const Operand& target, const Operand& barrier);

/// Each thread starts to copy `count` consecutive elements, or zeros where `wanted` is false.
void start_move(Builder& builder, const Operand& source, const Operand& target, int count,
                const Expr& wanted);

}  // namespace tilewright::lang
