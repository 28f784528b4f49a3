#include "tuning/protocol.h"

#include "runtime/gpu_executor.h"
#include "support/archive.h"

namespace tilewright::tuning {

const char* version() { return TILEWRIGHT_VERSION; }

std::string encode(const Request& request) { return to_bytes(request); }
std::string encode(const Outcome& outcome) { return to_bytes(outcome); }
Request decode_request(std::string_view bytes) { return from_bytes<Request>(bytes); }
Outcome decode_outcome(std::string_view bytes) { return from_bytes<Outcome>(bytes); }

Machine identify(int gpu) {
  const Device device{runtime::local_gpu_kind(), gpu};
  const arch::Target& target = runtime::target_of_device(device);
  return {runtime::device_info(device).name, target.name};
}

}  // namespace tilewright::tuning
