#include "migrate/edits.h"

#include <algorithm>
#include <utility>

namespace tilewright::migrate {

void Edits::replace(uint32_t begin, uint32_t end, std::string text) {
  edits_.push_back({begin, end, std::move(text)});
}

void Edits::remove(const Token& token) {
  const size_t end = std::min(source_.find_first_not_of(' ', token.end), source_.size());
  replace(token.begin, static_cast<uint32_t>(end), "");
}

std::string Edits::apply() const {
  std::vector<const Edit*> order;
  order.reserve(edits_.size());
  for (const Edit& edit : edits_) order.push_back(&edit);
  std::stable_sort(order.begin(), order.end(), [](const Edit* a, const Edit* b) {
    return std::pair(a->begin, a->end > a->begin) < std::pair(b->begin, b->end > b->begin);
  });
  std::string text;
  uint32_t at = 0;
  for (const Edit* edit : order) {
    if (edit->begin < at) continue;
    text.append(source_, at, edit->begin - at).append(edit->text);
    at = edit->end;
  }
  return text.append(source_, at);
}

}  // namespace tilewright::migrate
