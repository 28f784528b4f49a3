#include "tuning/records.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <nlohmann/json.hpp>

#include "support/write_whole.h"

namespace tilewright::tuning {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 1;
constexpr std::array<std::string_view, 6> kVerdicts = {"measured", "stopped_early", "refused",
                                                       "wrong",    "faulted",       "timed_out"};

std::string as_folder_name(std::string device) {
  std::replace_if(
      device.begin(), device.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  return device;
}

/// Throws Json::exception for a missing or mistyped field.
std::optional<Tuning> read(const Json& record, const std::string& key, int count) {
  if (record.at("version") != kFormatVersion || record.at("key") != key) return std::nullopt;
  Tuning tuning{.device = record.at("device"), .estimated = record.at("estimated"), .from_disk = true};
  if (const Json& reference = record.at("reference_milliseconds"); !reference.is_null())
    tuning.reference_milliseconds = reference.get<double>();
  for (const Json& entry : record.at("trials")) {
    const auto verdict =
        std::ranges::find(kVerdicts, entry.at("verdict").get<std::string>()) - kVerdicts.begin();
    const int index = entry.at("index");
    if (verdict == std::ssize(kVerdicts) || index < 0 || index >= count) return std::nullopt;
    tuning.trials.push_back(
        {index, static_cast<Trial::Verdict>(verdict), entry.at("milliseconds"), entry.at("problem")});
  }
  const Trial* best = fastest(tuning.trials);
  if (best == nullptr) return std::nullopt;
  tuning.best = *best;
  return tuning;
}

}  // namespace

const char* name_of(Trial::Verdict verdict) { return kVerdicts.at(static_cast<int>(verdict)).data(); }

const Trial* fastest(const std::vector<Trial>& trials) {
  const Trial* best = nullptr;
  for (const Trial& trial : trials) {
    if (trial.has_time() && (best == nullptr || trial.milliseconds < best->milliseconds)) best = &trial;
  }
  return best;
}

Records::Records(const std::filesystem::path& cache, const std::string& device) {
  // Each version has its own folder, so that none overwrites another's records.
  if (!cache.empty()) folder_ = cache / ("tuning-" + std::to_string(kFormatVersion)) / as_folder_name(device);
}

std::optional<Tuning> Records::load(const std::string& key, int count) const {
  if (folder_.empty()) return std::nullopt;
  try {
    return read(Json::parse(std::ifstream(path_of(key))), key, count);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void Records::store(const std::string& key, const std::vector<std::string>& labels,
                    const Tuning& tuning) const {
  if (folder_.empty()) return;
  Json record = {{"version", kFormatVersion},
                 {"key", key},
                 {"device", tuning.device},
                 {"estimated", tuning.estimated},
                 {"reference_milliseconds", nullptr}};
  if (tuning.reference_milliseconds) record["reference_milliseconds"] = *tuning.reference_milliseconds;
  for (const Trial& trial : tuning.trials) {
    record["trials"].push_back({{"index", trial.index},
                                {"label", labels.at(trial.index)},
                                {"verdict", name_of(trial.verdict)},
                                {"milliseconds", trial.milliseconds},
                                {"problem", trial.problem}});
  }
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder_, reported_by_the_write);
  write_whole(path_of(key), {record.dump(1, ' ', false, Json::error_handler_t::replace), "\n"}, true);
}

}  // namespace tilewright::tuning
