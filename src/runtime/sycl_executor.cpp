#include "runtime/sycl_executor.h"

#include <algorithm>
#include <cstdio>

#include "emit/emit.h"
#include "ir/visit.h"
#include "runtime/staging.h"
#include "support/diagnostics.h"
#include "support/sha256.h"
#include "support/temporary_folder.h"

// shipped/sycl_worker.cc states the messages.
namespace tilewright::runtime {
namespace {

std::string_view as_text(const SyclDevice::Binary& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void send(ServerProcess& worker, std::initializer_list<int64_t> numbers) {
  worker.send(numbers.begin(), std::ssize(numbers) * int64_t{sizeof(int64_t)});
}

void send_text(ServerProcess& worker, std::string_view text) {
  send(worker, {std::ssize(text)});
  worker.send(text.data(), std::ssize(text));
}

int64_t receive_number(ServerProcess& worker) {
  int64_t number = 0;
  worker.receive(&number, sizeof number);
  return number;
}

std::string receive_text(ServerProcess& worker) {
  std::string text(receive_number(worker), '\0');
  worker.receive(text.data(), std::ssize(text));
  return text;
}

/// One call, on copies of its tensors.
class Request {
 public:
  Request(const Plan& plan, const Staging& copies)
      : plan_(plan), call_(copies.call()), blocks_(copies.ranges()) {}

  /// Returns the worker's error, which is empty on success.
  std::string exchange(ServerProcess& worker, const std::string& library) const {
    send_text(worker, library);
    send_memory(worker);
    send_launches(worker);
    std::string error = receive_text(worker);
    for (int64_t block = 0; error.empty() && block < std::ssize(blocks_); ++block) {
      if (is_written(block)) worker.receive(start_of(block), blocks_[block].size());
    }
    return error;
  }

 private:
  void* start_of(int64_t block) const { return reinterpret_cast<void*>(blocks_[block].first); }

  /// -1 for a scalar or an empty tensor.
  int64_t block_of(int slot) const {
    if (!plan_.signature.slots[slot].is_tensor || call_.tensor(slot).empty()) return -1;
    const int64_t address = call_.values[slot];
    return std::ranges::find_if(
               blocks_, [&](Range block) { return block.first <= address && address <= block.last; }) -
           blocks_.begin();
  }

  bool is_written(int64_t block) const {
    return std::ranges::any_of(plan_.written, [&](int parameter) { return block_of(parameter) == block; });
  }

  void send_memory(ServerProcess& worker) const {
    send(worker, {std::ssize(blocks_)});
    for (int64_t block = 0; block < std::ssize(blocks_); ++block) {
      send(worker, {blocks_[block].size(), is_written(block) ? 1 : 0});
      worker.send(start_of(block), blocks_[block].size());
    }
    send(worker, {std::ssize(call_.values)});
    for (int slot = 0; slot < std::ssize(call_.values); ++slot) {
      const int64_t block = block_of(slot);
      send(worker, {block, call_.values[slot] - (block < 0 ? 0 : blocks_[block].first)});
    }
  }

  void send_launches(ServerProcess& worker) const {
    const auto runs = [&](const LaunchPlan& launch) { return grid_of(launch, call_).has_value(); };
    send(worker, {std::ranges::count_if(plan_.launches, runs)});
    for (const LaunchPlan& launch : plan_.launches) {
      const std::optional<Grid> grid = grid_of(launch, call_);
      if (!grid) continue;
      send_text(worker, emit::sycl_launcher_name(launch.entry));
      send(worker, {(*grid)[0], (*grid)[1], (*grid)[2]});
    }
  }

  const Plan& plan_;
  const Call& call_;
  const std::vector<Range>& blocks_;
};

void check_fits(const Plan& plan, const SyclDevice::Info& device) {
  for (const LaunchPlan& launch : plan.launches) {
    if (launch.shared_bytes <= device.local_bytes) continue;
    fail<CompileError>("{} needs {} bytes of shared memory, but a work-group on {} has {}; use smaller tiles",
                       plan.signature.name, launch.shared_bytes, device.name, device.local_bytes);
  }
}

}  // namespace

void check_runs_on_copies(const ir::Function& lowered) {
  for (const ir::Kernel& kernel : lowered.kernels) {
    for (const ir::Use& use : ir::uses_in(kernel.body)) {
      if (use.buffer->space != ir::Space::Global || use.buffer->parameter >= 0) continue;
      fail_at<CompileError>(
          use.buffer->where,
          "the executor \"sycl\" copies only a call's tensors to its device, but '{}' is at an "
          "address; pass it as a tensor, or use the executor \"sim\"",
          use.buffer->name);
    }
  }
}

void SyclDevice::start() {
  if (process_ && process_->is_usable()) return;
  loaded_.clear();
  const TemporaryFolder folder;
  process_.emplace(std::vector{folder.write("tilewright-sycl", as_text(worker_)).string()});
  std::string error;
  try {
    error = receive_text(*process_);
    if (error.empty()) info_ = {receive_text(*process_), receive_number(*process_)};
  } catch (const ServerProcess::Ended& ended) {
    error = "its process ended with " + ended.how;
  }
  if (error.empty()) return;
  process_.reset();
  fail<ToolchainError>(
      "cannot open a SYCL device; {}\n`sycl-ls` lists the devices, ONEAPI_DEVICE_SELECTOR chooses among "
      "them, and "
      "conda-forge's intel-opencl-rt makes the CPU one",
      error);
}

SyclDevice::Info SyclDevice::info() {
  const std::lock_guard lock(mutex_);
  start();
  return info_;
}

void SyclDevice::run(const Plan& plan, const Binary& library, const Call& call) {
  const Staging copies(call, Device{}, nullptr);
  const std::lock_guard lock(mutex_);
  start();
  check_fits(plan, info_);
  const std::string digest = sha256(as_text(library));
  std::optional<TemporaryFolder> folder;
  const std::string path = loaded_.contains(digest)
                               ? loaded_[digest]
                               : folder.emplace().write(digest + ".so", as_text(library)).string();
  loaded_[digest] = path;
  std::string error;
  try {
    error = Request(plan, copies).exchange(*process_, path);
  } catch (const ServerProcess::Ended& ended) {
    error = "the device's process ended with " + ended.how;
  }
  const std::string printed = process_->take_output();
  std::fwrite(printed.data(), 1, printed.size(), stdout);
  std::fflush(stdout);
  if (error.empty()) return copies.copy_back(plan.written);
  process_.reset();
  fail<KernelError>("{} failed on {}; {}", plan.signature.name, info_.name, error);
}

}  // namespace tilewright::runtime
