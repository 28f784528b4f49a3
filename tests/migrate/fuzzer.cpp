// libFuzzer's entry point, which scripts/fuzz-migrator builds. Each input is read as C++ by the tokenizer, as
// PTX by its parser, and as a whole CUDA file by the migrator.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "invariants.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (const char* broken = tilewright::migrate::check_all({reinterpret_cast<const char*>(data), size})) {
    std::fprintf(stderr, "broken: %s\n", broken);
    std::abort();
  }
  return 0;
}
