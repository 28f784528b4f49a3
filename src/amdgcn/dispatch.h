#pragma once

#include "amdgcn/code.h"
#include "amdgcn/descriptor.h"
#include "amdgcn/elf.h"

namespace tilewright::amdgcn {

struct LoadedKernel {
  const KernelInfo& info;
  const Image& image;
  const Code& code;
  Descriptor descriptor;
  uint64_t descriptor_address;
};

/// Checks the launch, and runs its workgroups on CPU threads.
void dispatch(const LoadedKernel& kernel, const Launch& launch);

}  // namespace tilewright::amdgcn
