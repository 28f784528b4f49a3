#pragma once

#include <string>

#include "migrate/migrate.h"

namespace tilewright::migrate {

/// Empty if the texts are equal.
std::string unified_diff(const File& before, const File& after);

}  // namespace tilewright::migrate
