#pragma once

#include <cstdint>
#include <string_view>

namespace tilewright {

/// The checksum of zlib and PNG.
std::uint32_t crc32(std::string_view bytes);

}  // namespace tilewright
