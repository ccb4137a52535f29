cmake_minimum_required(VERSION 3.18)
project(tallybayes LANGUAGES CXX)

# The code uses GCC's vector types and 128-bit integers. GCC for Windows misaligns AVX vectors on the stack.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM" OR (WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"))
  message(FATAL_ERROR
    "tallybayes needs GCC or Clang, and on Windows Clang, but the compiler is ${CMAKE_CXX_COMPILER_ID}. "
    "On Windows, add \"C++ Clang tools for Windows\" in the Visual Studio Installer. "
    "If you set CMAKE_GENERATOR, also set CXX=clang-cl.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 COMPONENTS Interpreter Development.Module REQUIRED)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE ${sources})
target_include_directories(_native PRIVATE native)
# Fused multiply-adds would make the vector and the portable code round differently.
set(options -Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno)
if(MSVC) # This is clang-cl, which takes GCC's options only after a prefix.
  list(TRANSFORM options PREPEND /clang:)
endif()
target_compile_options(_native PRIVATE ${options})
install(TARGETS _native LIBRARY DESTINATION tallybayes)
