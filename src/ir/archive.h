#pragma once

#include <string>
#include <string_view>

#include "ir/function.h"

namespace tilewright::ir {

enum class Locations { Keep, Drop };

/// The function as bytes, for another process of the same build. Building a program again gives the same
/// bytes, so with Locations::Drop they identify it wherever its lines stand.
std::string archive(const Function& function, Locations locations = Locations::Keep);

/// A function that compiles to the same code.
Function unarchive(std::string_view bytes);

}  // namespace tilewright::ir
