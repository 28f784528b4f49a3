#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright {

/// A child process that lives as long as this, and whose standard input is a socket to it.
class ServerProcess {
 public:
  /// Thrown when the child has gone. It says how, with the child's standard error.
  struct Ended {
    std::string how;
  };

  /// `command[0]` is the program's path. Throws ToolchainError if it does not start.
  explicit ServerProcess(std::vector<std::string> command);
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  /// False if the child has ended since its last answer, or in a fork of the process that started it.
  bool is_usable() const;

  /// For `poll`.
  int socket() const { return socket_; }
  void send(const void* bytes, std::int64_t size);
  void receive(void* bytes, std::int64_t size);
  /// What the child has written to its standard output since the last call.
  std::string take_output() const;

 private:
  [[noreturn]] void report_end();
  void close_streams() const;

  pid_t parent_;
  pid_t child_ = 0;
  int socket_ = -1;
  int output_ = -1;
  int errors_ = -1;
};

}  // namespace tilewright
