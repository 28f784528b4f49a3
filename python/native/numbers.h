#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "module.h"

namespace tilewright::python {

/// uint64_t holds only what int64_t cannot.
using Number = std::variant<bool, std::int64_t, std::uint64_t, double>;

/// The value of a Python or NumPy scalar; nothing for any other object. Throws ArgumentError for an integer
/// that needs more than 64 bits.
std::optional<Number> as_number(nb::handle object);

}  // namespace tilewright::python
