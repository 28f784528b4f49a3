#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "support/diagnostics.h"
#include "tuning/protocol.h"

namespace tilewright::cli {
namespace {

int run_worker(const Arguments& /*arguments*/, std::ostream& /*out*/) {
  struct stat input {};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode))
    fail<ArgumentError>("tune-worker is not run by hand; tilewright::tune starts it");
  tuning::serve();
}

}  // namespace

Command tune_worker_command() {
  return {"tune-worker", "Run candidates for tilewright::tune, which starts this itself", "", {}, run_worker};
}

}  // namespace tilewright::cli
