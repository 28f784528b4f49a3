function(tilewright_test name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${name} PRIVATE .)
  # Tests take far longer to optimise than to run.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(${name} PRIVATE tilewright_cli GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
                       "TILEWRIGHT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;TILEWRIGHT_TARGET=;TILEWRIGHT_EXECUTOR=")
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB driver_test_sources CONFIGURE_DEPENDS runtime/driver/*_test.cpp)
list(REMOVE_ITEM test_sources ${driver_test_sources})
tilewright_test(tilewright_tests ${test_sources})

find_path(TILEWRIGHT_CUDA_INCLUDE cuda.h HINTS $ENV{CUDA_HOME}/include PATHS /usr/local/cuda/include)
if(TILEWRIGHT_CUDA_INCLUDE)
  set_source_files_properties(runtime/declarations_test.cpp PROPERTIES COMPILE_OPTIONS
                              "-idirafter;${TILEWRIGHT_CUDA_INCLUDE}")
endif()

# A process loads one driver, so the tests of the stand-in have a program of their own.
add_library(stand_in_driver SHARED runtime/driver/stand_in.cpp)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY stand_in)
target_link_libraries(stand_in_driver PRIVATE tilewright_settings)
tilewright_test(tilewright_driver_tests ${driver_test_sources})
target_compile_definitions(tilewright_driver_tests PRIVATE TILEWRIGHT_STAND_IN="$<TARGET_FILE:stand_in_driver>")
add_dependencies(tilewright_driver_tests stand_in_driver)
