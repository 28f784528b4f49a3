#include <tilewright/ops.h>

#include <iostream>
#include <numeric>
#include <vector>

int main() {
  constexpr auto kFloat32 = tilewright::DType::Float32;
  std::vector<float> a(6);
  std::vector<float> b(12);
  std::vector<float> c(8, -1);
  std::iota(a.begin(), a.end(), 0.0F);
  std::iota(b.begin(), b.end(), 0.0F);
  tilewright::ops::matmul({a.data(), kFloat32, {2, 3}}, {b.data(), kFloat32, {3, 4}},
                          {c.data(), kFloat32, {2, 4}});

  const bool correct = c == std::vector<float>{20, 23, 26, 29, 56, 68, 80, 92};
  std::cout << (correct ? "The library's product is right.\n" : "The library's product is wrong.\n");
  return correct ? 0 : 1;
}
