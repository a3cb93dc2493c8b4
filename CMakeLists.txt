cmake_minimum_required(VERSION 3.21)
project(tegula VERSION 0.1.0 DESCRIPTION "Neural-network operators and a graph runtime" LANGUAGES C)

option(TEGULA_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
string(COMPARE NOTEQUAL "${Python_EXECUTABLE}" "" python_given)
option(TEGULA_PYTHON "Build the Python package. The default is on where Python_EXECUTABLE is given" ${python_given})
option(TEGULA_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# -O3 makes the kernels larger and no faster: their loops are unrolled and vectorized by hand.
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow -Wvla $<$<BOOL:${TEGULA_WERROR}>:-Werror>)
find_package(Threads REQUIRED)

# How the library's own sources, and tests that look inside it, are compiled. The arithmetic contract needs every
# fused multiply-add to be written out.
add_library(tegula_internal INTERFACE)
target_include_directories(tegula_internal INTERFACE include src)
target_compile_definitions(tegula_internal INTERFACE _GNU_SOURCE TG_VERSION="${PROJECT_VERSION}")
target_compile_options(tegula_internal INTERFACE -ffp-contract=off -fno-math-errno)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cpu/kernels/")
add_library(tegula_objects OBJECT ${sources})
target_link_libraries(tegula_objects PRIVATE tegula_internal)
set(tegula_objects $<TARGET_OBJECTS:tegula_objects>)
include(cmake/CpuTargets.cmake)

add_library(tegula SHARED ${tegula_objects})
add_library(tegula_static STATIC ${tegula_objects})
set_target_properties(tegula_static PROPERTIES OUTPUT_NAME tegula)
foreach(library tegula tegula_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE m Threads::Threads)
endforeach()

if(TEGULA_PYTHON)
  add_subdirectory(python)
endif()
if(TEGULA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
