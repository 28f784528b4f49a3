function(tilewright_test name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${name} PRIVATE .)
  # Tests take far longer to optimise than to run.
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(${name} PRIVATE tilewright_internal tilewright_json GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
                       "TILEWRIGHT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;TILEWRIGHT_TARGET=;TILEWRIGHT_EXECUTOR=")
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
tilewright_test(tilewright_tests ${test_sources})
