include(FetchContent)
find_package(Threads REQUIRED)

# Defines tilewright_NAME from a library's headers: those of the system, of the wheel that pip installs for the
# build (under WHEEL_FOLDER), or else of a download. TILEWRIGHT_NAME_INCLUDE names a folder outright.
function(tilewright_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;WHEEL_FOLDER;REPOSITORY;TAG" "")
  string(TOUPPER TILEWRIGHT_${name}_INCLUDE folder)
  find_path(${folder} ${arg_HEADER} PATH_SUFFIXES ${arg_WHEEL_FOLDER})
  if(NOT ${folder})
    # The include folder has no CMakeLists.txt, so the project's own targets stay out of our build.
    FetchContent_Declare(${name} GIT_REPOSITORY ${arg_REPOSITORY} GIT_TAG ${arg_TAG} GIT_SHALLOW ON
                         SOURCE_SUBDIR include)
    FetchContent_MakeAvailable(${name})
    set(${folder} ${${name}_SOURCE_DIR}/include)
  endif()
  add_library(tilewright_${name} INTERFACE IMPORTED)
  target_include_directories(tilewright_${name} INTERFACE ${${folder}})
endfunction()

tilewright_header_library(fmt HEADER fmt/format-inl.h WHEEL_FOLDER cmeel.prefix/include
                          REPOSITORY https://github.com/fmtlib/fmt.git TAG 11.2.0)
# fmt 11, which added base.h, began to move `format` and `join` between headers. This lets one source suit all.
get_target_property(fmt_folder tilewright_fmt INTERFACE_INCLUDE_DIRECTORIES)
if(EXISTS ${fmt_folder}/fmt/base.h)
  target_compile_options(tilewright_fmt INTERFACE "SHELL:-include fmt/ranges.h")
endif()

tilewright_header_library(json HEADER nlohmann/json.hpp WHEEL_FOLDER nlohmann_json/include
                          REPOSITORY https://github.com/nlohmann/json.git TAG v3.12.0)

if(TILEWRIGHT_TESTS)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(googletest GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.14.0
                       GIT_SHALLOW ON FIND_PACKAGE_ARGS NAMES GTest)
  FetchContent_MakeAvailable(googletest)
endif()
