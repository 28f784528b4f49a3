#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "migrate/tokens.h"

namespace tilewright::migrate {

/// Changes to a source. What they do not touch survives byte for byte.
class Edits {
 public:
  explicit Edits(std::string_view source) : source_(source) {}

  void replace(uint32_t begin, uint32_t end, std::string text);
  void replace(const Token& token, std::string text) { replace(token.begin, token.end, std::move(text)); }
  void insert(uint32_t at, std::string text) { replace(at, at, std::move(text)); }
  /// Also removes the spaces after the token.
  void remove(const Token& token);

  /// Insertions at one place keep their order. An edit inside an earlier replacement is dropped.
  std::string apply() const;

 private:
  struct Edit {
    uint32_t begin;
    uint32_t end;
    std::string text;
  };

  std::string_view source_;
  std::vector<Edit> edits_;
};

}  // namespace tilewright::migrate
