#pragma once

#include "lang/builder.h"

// What a kernel says about itself as it runs.
namespace tilewright::lang {

/// Each thread that is here prints a line. `value` may be undefined.
void print_value(Builder& builder, const std::string& message, const Expr& value);

/// A line for each element, from `thread` alone unless each thread has its own array.
void print_elements(Builder& builder, const std::string& message, const Operand& region, int thread);

/// An `assumed` condition is checked only by the simulator.
void require(Builder& builder, const Expr& condition, const std::string& message, bool assumed);

}  // namespace tilewright::lang
