#pragma once

#include <dlfcn.h>

#include <cstring>

#include "stand_in.h"
#include "support/helpers.h"
#include "tilewright/tensor.h"

namespace tilewright::test {

inline constexpr int kH100 = 0;
inline constexpr int kA100 = 1;
inline constexpr int kRtx3090 = 2;
inline constexpr int kT4 = 3;

inline Device gpu(int index) { return {Device::Kind::Cuda, index}; }

template <class T>
T parameter(void** parameters, int index) {
  T value;
  std::memcpy(static_cast<void*>(&value), parameters[index], sizeof value);
  return value;
}

/// Loading it first makes it the library that the runtime finds under the driver's name.
inline StandIn& stand_in() {
  static void* const library = dlopen(TILEWRIGHT_STAND_IN, RTLD_NOW);
  return *static_cast<StandIn*>(dlsym(library, "stand_in_state"));
}

class WithStandIn : public testing::Test {
 protected:
  WithStandIn() { cuda_ = {}; }
  void TearDown() override { EXPECT_EQ(cuda_.live_allocations, 0); }

  StandIn& cuda_ = stand_in();
};

}  // namespace tilewright::test
