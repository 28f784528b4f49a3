#pragma once

#include "lang/builder.h"

// What threads do together without tiles. A mask has a bit for each lane of every group of 32.
namespace tilewright::lang {

/// The target's lanes to a warp, which a program learns only when it is compiled.
Expr target_lanes();

enum class Shuffle { Index, Up, Down, Xor };
/// `value` of another lane among each `width`, chosen as CUDA's shuffles do.
Expr shuffle(Builder& builder, Shuffle kind, const Expr& value, const Expr& lane, const Expr& width,
             const Expr& mask);

/// A uint64. An undefined mask stands for the lanes that are here.
Expr ballot(Builder& builder, const Expr& predicate, const Expr& mask);
/// A uint32 of the lanes of this group of 32 whose `value` has the same bits as this lane's.
Expr matching_lanes(Builder& builder, const Expr& value, const Expr& mask);

/// Gives every lane the result. `op` is Add, Min, Max, BitAnd or BitOr.
Expr reduce_warp(Builder& builder, ir::Op op, const Expr& value);

void sync_warp(Builder& builder, const Expr& mask);
/// Barrier `id`, for that many of the block's threads.
void sync_some_threads(Builder& builder, int id, int threads);
/// A block barrier that counts the threads whose predicate holds.
Expr sync_and_count(Builder& builder, const Expr& predicate);

}  // namespace tilewright::lang
