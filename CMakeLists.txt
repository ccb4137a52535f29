cmake_minimum_required(VERSION 3.18)
project(tallybayes LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 COMPONENTS Interpreter Development.Module REQUIRED)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE ${sources})
target_include_directories(_native PRIVATE native)
# Fused multiply-adds would make the vector and the portable code round differently.
target_compile_options(_native PRIVATE -Wall -Wextra -Wno-psabi -ffp-contract=off -fno-math-errno)
install(TARGETS _native LIBRARY DESTINATION tallybayes)
