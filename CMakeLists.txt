cmake_minimum_required(VERSION 3.24)
project(tilewright VERSION 0.1.0 LANGUAGES CXX)

option(TILEWRIGHT_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/cli/")
add_library(tilewright STATIC ${library_sources})
target_include_directories(tilewright PUBLIC include src)
# The simulator's arithmetic must round exactly where the IR says so.
target_compile_options(tilewright PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
target_link_libraries(tilewright PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})

if(TILEWRIGHT_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*_test.cpp)
  add_executable(tilewright_tests ${test_sources})
  target_include_directories(tilewright_tests PRIVATE tests)
  target_link_libraries(tilewright_tests PRIVATE tilewright GTest::gtest_main)
  add_test(NAME tilewright_tests COMMAND tilewright_tests)
endif()
