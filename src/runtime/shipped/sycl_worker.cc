// The process that holds the SYCL device. icpx builds it on the user's machine, and runtime/sycl_executor.cpp
// talks to it over its standard input, a socket. A number is an int64, and a text is its size and its bytes.
//
//   At the start   <- error, device name, bytes of local memory
//   For each call  -> library path
//                  -> count, and for each block of memory: size, whether it comes back, bytes
//                  -> count, and for each argument: block or -1, offset in the block or value
//                  -> count, and for each launch: symbol, three grid sizes
//                  <- error, and the bytes of the blocks that come back
//
// An empty error is success. After any other the process ends, since the device may be unfit for use.
#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <sycl/sycl.hpp>
#include <thread>
#include <vector>

namespace {

using std::int64_t;
using Launcher = void(sycl::queue& queue, const int64_t* grid, const int64_t* arguments);

/// Also in the middle of a kernel that never ends.
void end_with_host() {
  pollfd socket{STDIN_FILENO, POLLRDHUP, 0};
  while (poll(&socket, 1, -1) <= 0) continue;
  _exit(0);
}

template <class Transfer, class Byte>
void transfer_all(Transfer transfer, Byte* bytes, int64_t size) {
  for (int64_t done = 0; done < size;) {
    const ssize_t count = transfer(STDIN_FILENO, bytes + done, size - done);
    if (count <= 0) _exit(0);
    done += count;
  }
}

int64_t receive_number() {
  int64_t number = 0;
  transfer_all(read, reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

std::string receive_bytes(int64_t size) {
  std::string bytes(size, '\0');
  transfer_all(read, bytes.data(), size);
  return bytes;
}

void send_number(int64_t number) { transfer_all(write, reinterpret_cast<char*>(&number), sizeof number); }

void send_text(const std::string& text) {
  send_number(text.size());
  transfer_all(write, text.data(), text.size());
}

struct Request {
  struct Block {
    std::string bytes;
    bool comes_back;
  };
  struct Launch {
    std::string symbol;
    std::array<int64_t, 3> grid;
  };
  std::string library;
  std::vector<Block> blocks;
  std::vector<std::array<int64_t, 2>> arguments;
  std::vector<Launch> launches;
};

Request receive_request() {
  Request request{receive_bytes(receive_number())};
  for (int64_t count = receive_number(); count > 0; --count) {
    const int64_t size = receive_number();
    const bool comes_back = receive_number() != 0;
    request.blocks.push_back({receive_bytes(size), comes_back});
  }
  for (int64_t count = receive_number(); count > 0; --count)
    request.arguments.push_back({receive_number(), receive_number()});
  for (int64_t count = receive_number(); count > 0; --count)
    request.launches.push_back(
        {receive_bytes(receive_number()), {receive_number(), receive_number(), receive_number()}});
  return request;
}

void* loaded(void* result) {
  if (result == nullptr) throw std::runtime_error(dlerror());
  return result;
}

void run(sycl::queue& queue, Request& request) {
  // A library that is already loaded is found by its path, even though the file has gone.
  void* library = loaded(dlopen(request.library.c_str(), RTLD_NOW | RTLD_LOCAL));
  std::vector<char*> memory;
  for (const Request::Block& block : request.blocks) {
    memory.push_back(sycl::aligned_alloc_device<char>(64, block.bytes.size(), queue));
    if (memory.back() == nullptr)
      throw std::runtime_error("cannot allocate " + std::to_string(block.bytes.size()) + " bytes");
    queue.memcpy(memory.back(), block.bytes.data(), block.bytes.size());
  }
  std::vector<int64_t> arguments;
  for (const auto [block, value] : request.arguments)
    arguments.push_back(block < 0 ? value : reinterpret_cast<int64_t>(memory[block]) + value);
  for (const Request::Launch& launch : request.launches) {
    reinterpret_cast<Launcher*>(loaded(dlsym(library, launch.symbol.c_str())))(queue, launch.grid.data(),
                                                                               arguments.data());
  }
  for (size_t i = 0; i < memory.size(); ++i) {
    std::string& bytes = request.blocks[i].bytes;
    if (request.blocks[i].comes_back) queue.memcpy(bytes.data(), memory[i], bytes.size());
  }
  queue.wait_and_throw();
  for (char* block : memory) sycl::free(block, queue);
}

void rethrow(const sycl::exception_list& errors) {
  for (const std::exception_ptr& error : errors) std::rethrow_exception(error);
}

[[noreturn]] void end_with(const std::exception& error) {
  send_text(std::string("SYCL says: ") + error.what());
  _exit(1);
}

[[noreturn]] void serve(sycl::queue& queue) {
  send_text("");
  send_text(queue.get_device().get_info<sycl::info::device::name>());
  send_number(queue.get_device().get_info<sycl::info::device::local_mem_size>());
  while (true) {
    Request request = receive_request();
    try {
      run(queue, request);
    } catch (const std::exception& error) {
      // Copies may still be using the request.
      end_with(error);
    }
    std::fflush(stdout);
    send_text("");
    for (const Request::Block& block : request.blocks) {
      if (block.comes_back) transfer_all(write, block.bytes.data(), block.bytes.size());
    }
  }
}

}  // namespace

int main() {
  std::thread(end_with_host).detach();
  try {
    sycl::queue queue(sycl::default_selector_v, rethrow, sycl::property::queue::in_order());
    serve(queue);
  } catch (const std::exception& error) {
    end_with(error);
  }
}
