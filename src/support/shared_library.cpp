#include "support/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "support/diagnostics.h"

namespace tilewright {

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string* reason) {
  if (void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL)) return SharedLibrary(handle);
  const char* error = dlerror();
  if (reason != nullptr && error != nullptr) *reason = error;
  return std::nullopt;
}

std::optional<SharedLibrary> SharedLibrary::loaded(const std::string& name) {
  if (void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return SharedLibrary(handle);
  return std::nullopt;
}

std::string SharedLibrary::path() const {
  link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map->l_name;
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    fail<ToolchainError>("{} has no {}; Tilewright needs CUDA 12 or ROCm 5.2, or later", path(), symbol);
  }
  return address;
}

}  // namespace tilewright
