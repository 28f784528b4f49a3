# A user's project. .ci/check-packages builds it against an installed Tilewright.
cmake_minimum_required(VERSION 3.24)
project(consumer LANGUAGES CXX)

find_package(tilewright 0.1 REQUIRED)
add_executable(gemm gemm.cpp)
target_link_libraries(gemm PRIVATE tilewright::tilewright)
