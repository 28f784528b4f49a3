// A packed tensor as a safetensors file: the header's length in 8 bytes, a JSON header, and the tensor's
// bytes.
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "numeric/dtype.h"
#include "ops/packing/operands.h"
#include "ops/packing/tiling.h"
#include "runtime/device.h"
#include "support/crc32.h"
#include "support/diagnostics.h"
#include "support/write_whole.h"

namespace tilewright::packing {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* kFormat = "tilewright.packed";
constexpr int kVersion = 1;
constexpr const char* kTensor = "packed";
constexpr const char* kMetadata = "__metadata__";
constexpr uint64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = uint64_t{1} << 20;
constexpr int kMaxDepth = 8;
constexpr size_t kMaxAxes = 32;

constexpr auto kFactors = std::to_array<std::pair<const char*, int Factors::*>>({
    {"unroll_m", &Factors::unroll_m},
    {"unroll_n", &Factors::unroll_n},
    {"unroll_k", &Factors::unroll_k},
    {"subgroups_m", &Factors::subgroups_m},
    {"subgroups_n", &Factors::subgroups_n},
});

/// Most readers do not know the FNUZ types, so those are stored as bytes.
const char* stored_type(DType type) {
  switch (type) {
    case DType::Int8: return "I8";
    case DType::Int32: return "I32";
    case DType::Float8E4M3: return "F8_E4M3";
    case DType::Float8E5M2: return "F8_E5M2";
    case DType::Float16: return "F16";
    case DType::BFloat16: return "BF16";
    case DType::Float32: return "F32";
    case DType::Float64: return "F64";
    default: ensure(bits_of(type) == 8, "safetensors has no name for a packed type"); return "U8";
  }
}

uint64_t bytes_in(const TensorView& tensor) { return product(tensor.shape) * bytes_of(tensor.dtype); }

Json tensor_entry(const TensorView& tensor) {
  return {
      {"dtype", stored_type(tensor.dtype)}, {"shape", tensor.shape}, {"data_offsets", {0, bytes_in(tensor)}}};
}

Json plan_entry(const Plan& plan) {
  Json entry{
      {"target", plan.target()}, {"dtype", name_of(plan.dtype())}, {"instruction", plan.instruction()}};
  for (const auto& [name, factor] : kFactors) entry[name] = plan.factors().*factor;
  return entry;
}

/// [extent, axis, stride] for each digit of an offset in a tile, the least significant first.
Json layout_entry(const Plan& plan, Role role) {
  const layout::Layout& stored = tiling_of(plan, role).layout;
  const layout::Layout layout = role == Role::Rhs ? transposed(stored) : stored.canonical();
  Json digits = Json::array();
  for (const layout::Digit& digit : layout.digits())
    digits.push_back({digit.extent, digit.axis, digit.stride});
  return digits;
}

std::string checksum(std::string_view data) { return fmt::format("{:08x}", crc32(data)); }

std::string header_of(const Packed& packed, std::string_view data) {
  const Json metadata{{"format", kFormat},
                      {"format_version", std::to_string(kVersion)},
                      {"plan", plan_entry(packed.plan).dump()},
                      {"role", name_of(packed.role)},
                      {"shape", Json(packed.shape).dump()},
                      {"layout", layout_entry(packed.plan, packed.role).dump()},
                      {"crc32", checksum(data)}};
  std::string header = Json{{kMetadata, metadata}, {kTensor, tensor_entry(packed.tensor)}}.dump();
  header.resize(round_up(std::ssize(header), kLengthBytes), ' ');
  return header;
}

// Reading. These throw ArgumentError with the reason alone.

Json parse(const std::string& text, std::string_view what) {
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth > kMaxDepth) fail<ArgumentError>("it is damaged: its {} nests deeper than {}", what, kMaxDepth);
    return true;
  };
  Json value = Json::parse(text, limit_depth, /*allow_exceptions=*/false);
  if (value.is_discarded()) fail<ArgumentError>("it is damaged: its {} is not valid JSON", what);
  return value;
}

/// Null if there is none.
Json member(const Json& object, const char* key) { return object.contains(key) ? object.at(key) : Json(); }

std::string text_in(const Json& object, const char* key) {
  const Json value = member(object, key);
  if (!value.is_string()) fail<ArgumentError>("it is damaged: its metadata has no text for '{}'", key);
  return value.get<std::string>();
}

int count_in(const Json& value, std::string_view what) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > INT32_MAX)
    fail<ArgumentError>("it is damaged: its {} has {} in place of a count", what, value.dump());
  return value.get<int>();
}

void check_version(const Json& metadata) {
  if (member(metadata, "format") != kFormat)
    fail<ArgumentError>("it is not a packed tensor: its metadata lacks the format '{}'", kFormat);
  const Json version = parse(text_in(metadata, "format_version"), "format version");
  if (version.is_number() && version > kVersion) {
    fail<ArgumentError>(
        "its format version, {}, is newer than {}; upgrade Tilewright, or pack the source again",
        version.dump(), kVersion);
  }
  if (version != kVersion)
    fail<ArgumentError>("it is damaged: there is no format version {}", version.dump());
}

Plan plan_in(const Json& metadata) {
  const Json entry = parse(text_in(metadata, "plan"), "plan");
  Factors factors;
  for (const auto& [name, factor] : kFactors) factors.*factor = count_in(member(entry, name), name);
  return {text_in(entry, "target"), parse_dtype(text_in(entry, "dtype")), text_in(entry, "instruction"),
          factors};
}

Shape shape_in(const Json& metadata) {
  const Json sizes = parse(text_in(metadata, "shape"), "shape");
  if (!sizes.is_array() || sizes.size() > kMaxAxes)
    fail<ArgumentError>("it is damaged: its shape is not a list of at most {} sizes", kMaxAxes);
  Shape shape;
  for (const Json& size : sizes) shape.push_back(count_in(size, "shape"));
  return shape;
}

/// All but the tensor's address.
Packed describe(const Json& header) {
  const Json metadata = member(header, kMetadata);
  check_version(metadata);
  Packed packed{{}, plan_in(metadata), parse_role(text_in(metadata, "role")), shape_in(metadata)};
  packed.tensor.dtype = packed.plan.dtype(packed.role);
  packed.tensor.shape = packed.plan.packed_shape(packed.role, packed.shape);
  if (const Json wanted = tensor_entry(packed.tensor);
      header.size() != 2 || member(header, kTensor) != wanted) {
    fail<ArgumentError>("it is damaged: by its metadata it should hold only the tensor '{}', as {}", kTensor,
                        wanted.dump());
  }
  if (parse(text_in(metadata, "layout"), "layout") != layout_entry(packed.plan, packed.role))
    fail<ArgumentError>("its layout is not that of its plan ({}); pack the source again", packed.plan.text());
  return packed;
}

class Reader {
 public:
  explicit Reader(const fs::path& path) {
    std::error_code error;
    left_ = fs::file_size(path, error);
    if (error) throw ArgumentError(error.message());
    file_.open(path, std::ios::binary);
    if (!file_) throw ArgumentError(std::generic_category().message(errno));
  }

  Json header() {
    uint64_t length = 0;
    read(reinterpret_cast<char*>(&length), kLengthBytes, "header's length");
    if (length > kMaxHeaderBytes) {
      fail<ArgumentError>(
          "it is damaged or not safetensors: it claims a header of {} bytes, and the limit is {}", length,
          kMaxHeaderBytes);
    }
    std::string text(length, ' ');
    read(text.data(), length, "header");
    return parse(text, "header");
  }

  void expect_last(uint64_t bytes) const {
    expect(bytes, "tensor");
    if (left_ > bytes) fail<ArgumentError>("it is damaged: {} bytes follow its tensor", left_ - bytes);
  }

  void read(char* into, uint64_t bytes, std::string_view what) {
    expect(bytes, what);
    if (!file_.read(into, static_cast<std::streamsize>(bytes)))
      fail<ArgumentError>("its {} cannot be read", what);
    left_ -= bytes;
  }

 private:
  void expect(uint64_t bytes, std::string_view what) const {
    if (left_ < bytes) fail<ArgumentError>("it is truncated: its {} has {} of {} bytes", what, left_, bytes);
  }

  std::ifstream file_;
  uint64_t left_ = 0;
};

Packed read(const fs::path& path, const Allocator& allocate, const std::optional<Plan>& expected,
            Device device, void* stream) {
  Reader reader(path);
  const Json header = reader.header();
  Packed packed = describe(header);
  if (expected && !(*expected == packed.plan)) {
    fail<ArgumentError>("it was packed under the plan ({}), which does not match ({}); pack the source again",
                        packed.plan.text(), expected->text());
  }
  const uint64_t bytes = bytes_in(packed.tensor);
  reader.expect_last(bytes);
  packed.tensor = allocate(packed.tensor.dtype, packed.tensor.shape, device);
  const TensorView tiles = as_tiles(packed.plan, packed.role, packed.shape, packed.tensor, "allocation");

  std::string staged(tiles.device.is_gpu() ? bytes : 0, '\0');
  char* const data = tiles.device.is_gpu() ? staged.data() : static_cast<char*>(tiles.data);
  reader.read(data, bytes, "tensor");
  if (checksum({data, bytes}) != text_in(header.at(kMetadata), "crc32"))
    fail<ArgumentError>("it is damaged: its tensor does not match its checksum");
  if (!staged.empty()) runtime::copy_to_device(tiles.device, tiles.data, data, bytes, stream);
  return packed;
}

}  // namespace

void save(const fs::path& path, const Packed& packed, bool overwrite, void* stream) {
  const TensorView tiles = as_tiles(packed.plan, packed.role, packed.shape, packed.tensor, "packed");
  const uint64_t bytes = bytes_in(tiles);
  std::string staged(tiles.device.is_gpu() ? bytes : 0, '\0');
  if (!staged.empty()) runtime::copy_to_host(tiles.device, staged.data(), tiles.data, bytes, stream);
  const std::string_view data(tiles.device.is_gpu() ? staged.data() : static_cast<const char*>(tiles.data),
                              bytes);
  const std::string header = header_of(packed, data);
  const uint64_t length = header.size();
  write_whole(path, {{reinterpret_cast<const char*>(&length), kLengthBytes}, header, data}, overwrite);
}

Packed load(const fs::path& path, const Allocator& allocate, const std::optional<Plan>& expected,
            Device device, void* stream) {
  if (!allocate) fail<ArgumentError>("load needs an allocator for the tensor");
  try {
    return read(path, allocate, expected, device, stream);
  } catch (const ArgumentError& error) {
    fail<ArgumentError>("cannot load '{}': {}", path.string(), error.what());
  }
}

}  // namespace tilewright::packing
