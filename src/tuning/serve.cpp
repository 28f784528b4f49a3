#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <thread>

#include "tuning/measure.h"

namespace tilewright::tuning {
namespace {

/// Moves `size` bytes through the socket by `step`, which is a `recv` or a `send`.
template <class Step>
void move_all(std::size_t size, Step step) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = step(done, size - done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) std::_Exit(1);
    done += count;
  }
}

std::string receive_bytes(std::size_t size) {
  std::string bytes(size, '\0');
  move_all(size, [&](std::size_t at, std::size_t left) { return recv(STDIN_FILENO, &bytes[at], left, 0); });
  return bytes;
}

std::string receive_message() {
  std::size_t size = 0;
  receive_bytes(sizeof size).copy(reinterpret_cast<char*>(&size), sizeof size);
  return receive_bytes(size);
}

void send_message(std::string_view message) {
  const std::size_t size = message.size();
  for (const std::string_view part : {{reinterpret_cast<const char*>(&size), sizeof size}, message}) {
    move_all(part.size(), [&](std::size_t at, std::size_t left) {
      return send(STDIN_FILENO, &part[at], left, MSG_NOSIGNAL);
    });
  }
}

/// A candidate that hangs must not outlive a tuner that was killed.
void exit_with_tuner() {
  pollfd socket{STDIN_FILENO, POLLRDHUP, 0};
  while (poll(&socket, 1, -1) <= 0) {
  }
  std::_Exit(0);
}

class Server {
 public:
  Outcome operator()(const Identify& request) const { return done({.machine = identify(request.gpu)}); }

  Outcome operator()(Load& request) {
    arguments_ = std::move(request.arguments);
    device_ = request.gpu ? Device{runtime::local_gpu_kind(), *request.gpu} : Device{};
    // Making the context now keeps it out of the first candidate's time limit.
    if (device_.is_gpu()) runtime::synchronize_device(device_);
    return done({});
  }

  Outcome operator()(const Entry& entry) const {
    compile_entry(entry).binary();
    return done({});
  }

  Outcome operator()(const Run& run) const {
    return device_.is_gpu() ? measure_on_gpu(run, arguments_, device_)
                            : measure_in_simulator(run, arguments_);
  }

 private:
  static Outcome done(Outcome outcome) {
    outcome.trial.verdict = Trial::Verdict::Measured;
    return outcome;
  }

  Snapshot arguments_;
  Device device_;
};

Outcome answer(Server& server, Request request) {
  try {
    return std::visit(server, request);
  } catch (const KernelError& error) {
    return {.trial = {.verdict = Trial::Verdict::Faulted, .problem = error.what()}};
  } catch (const std::exception& error) {
    return {.trial = {.verdict = Trial::Verdict::Refused, .problem = error.what()}};
  }
}

}  // namespace

void serve() {
  // What candidates print is dropped, and one that crashes leaves no core file.
  dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  send_message(version());
  std::thread(exit_with_tuner).detach();
  Server server;
  while (true) {
    Request request = decode_request(receive_message());
    send_message(encode(answer(server, std::move(request))));
  }
}

}  // namespace tilewright::tuning
