#include <filesystem>
#include <iostream>

#include "cli/command.h"
#include "toolchain/nvrtc.h"

namespace {

/// pip puts this program in PREFIX/bin, and NVRTC's wheel under PREFIX/lib.
void add_wheel_folders() {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path lib = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path() / "lib";
  for (fs::directory_iterator entry(lib, error), end; entry != end; entry.increment(error)) {
    for (const char* wheel : {"cu13", "cuda_nvrtc"}) {
      const fs::path folder = entry->path() / "site-packages" / "nvidia" / wheel / "lib";
      if (fs::is_directory(folder, error)) tilewright::toolchain::add_nvrtc_folder(folder);
    }
  }
}

}  // namespace

int main(int count, char** words) {
  add_wheel_folders();
  return tilewright::cli::run({words + 1, words + count}, std::cout, std::cerr);
}
