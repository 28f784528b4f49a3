#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "support/diagnostics.h"
#include "support/fields.h"

// Values as bytes, for another process of the same build. This is no stored format: it follows the structs,
// field by field, so that a new field needs no code here. An archive gives a type its own form by
// overloading `special`.
namespace tilewright {

struct ByteWriter {
  std::string bytes;

  void raw(const void* data, std::size_t size) { bytes.append(static_cast<const char*>(data), size); }
  void count(std::size_t& size) { raw(&size, sizeof size); }
};

struct ByteReader {
  std::string_view bytes;

  void raw(void* data, std::size_t size) {
    require(size);
    std::memcpy(data, bytes.data(), size);
    bytes.remove_prefix(size);
  }
  /// Of items that take at least a byte each.
  void count(std::size_t& size) {
    raw(&size, sizeof size);
    require(size);
  }
  void require(std::size_t size) const {
    if (size > bytes.size())
      fail<ArgumentError>("a message is damaged, or is from another build of Tilewright");
  }
};

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <class Variant, std::size_t... Index>
void select_alternative(Variant& value, std::size_t index, std::index_sequence<Index...> /*all*/) {
  ((index == Index ? void(value.template emplace<Index>()) : void()), ...);
}

/// Writes `value`, which a writer leaves as it is, or reads into it.
template <class Archive, class T>
void transfer(Archive& archive, T& value) {
  constexpr bool kReads = std::is_base_of_v<ByteReader, Archive>;
  if constexpr (requires { archive.special(value); }) {
    archive.special(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    archive.raw(&value, sizeof value);
  } else if constexpr (std::is_same_v<T, std::string> || kIsA<T, std::vector>) {
    std::size_t size = value.size();
    archive.count(size);
    if constexpr (kReads) value.resize(size);
    if constexpr (std::is_same_v<T, std::string>) {
      archive.raw(value.data(), size);
    } else {
      for (auto& item : value) transfer(archive, item);
    }
  } else if constexpr (kIsA<T, std::optional>) {
    bool present = value.has_value();
    transfer(archive, present);
    if (kReads && present) value.emplace();
    if (present) transfer(archive, *value);
  } else if constexpr (kIsA<T, std::variant>) {
    std::size_t index = value.index();
    transfer(archive, index);
    if constexpr (kReads)
      select_alternative(value, index, std::make_index_sequence<std::variant_size_v<T>>());
    std::visit([&](auto& alternative) { transfer(archive, alternative); }, value);
  } else if constexpr (kIsA<T, std::pair>) {
    transfer(archive, value.first);
    transfer(archive, value.second);
  } else {
    static_assert(std::is_aggregate_v<T>, "give this type a `special` overload in its archive");
    std::apply([&](auto&... field) { (transfer(archive, field), ...); }, fields_of(value));
  }
}

template <class T>
std::string to_bytes(const T& value) {
  ByteWriter writer;
  transfer(writer, const_cast<T&>(value));
  return std::move(writer.bytes);
}

template <class T>
T from_bytes(std::string_view bytes) {
  ByteReader reader{bytes};
  T value{};
  transfer(reader, value);
  return value;
}

}  // namespace tilewright
