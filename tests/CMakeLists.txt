# Each tests/c/test_*.c is one cmocka program, linked with the helpers in tests/c/support/.

find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS c/support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC c)
target_compile_definitions(test_support PRIVATE TEST_SHARED_FOLDER="${PROJECT_SOURCE_DIR}/../shared")
target_link_libraries(test_support PUBLIC tegula_static tegula_internal PkgConfig::cmocka m Threads::Threads)

file(GLOB programs CONFIGURE_DEPENDS c/test_*.c)
foreach(program ${programs})
  cmake_path(GET program STEM name)
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# A locale with a decimal comma, which few machines have installed.
add_test(NAME make_locale COMMAND localedef -i de_DE -f ISO-8859-1 ${CMAKE_CURRENT_BINARY_DIR}/de_DE)
set_tests_properties(make_locale PROPERTIES FIXTURES_SETUP locale)
set_property(TEST test_guest PROPERTY FIXTURES_REQUIRED locale)
set_property(TEST test_guest APPEND PROPERTY ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR})

# The same program as other CPUs, each with the instruction set that it should get. Sanitizers do not run there.
set(emulated_x86_64 Nehalem=portable Haswell=avx2)
set(emulated_aarch64 cortex-a53=neon neoverse-n1=dotprod max=i8mm)
if(NOT CMAKE_C_FLAGS MATCHES "sanitize" AND NOT TEGULA_CPU_TARGETS)
  foreach(pair ${emulated_${CMAKE_SYSTEM_PROCESSOR}})
    string(REPLACE "=" ";" pair ${pair})
    list(POP_FRONT pair cpu isa)
    add_test(NAME as_${cpu} COMMAND qemu-${CMAKE_SYSTEM_PROCESSOR} -cpu ${cpu} $<TARGET_FILE:test_same_bytes>)
    set_property(TEST as_${cpu} PROPERTY ENVIRONMENT EXPECTED_ISA=${isa} TEGULA_ISA=)
  endforeach()
endif()

# Drivers keep memory to the end; test_opencl counts the library's own.
set_property(TEST test_opencl APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

# A share of the primitives' tests on the default OpenCL device, and another under Oclgrind. Each case compiles a
# program.
if(TEGULA_OPENCL AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_C_FLAGS MATCHES "sanitize")
  find_file(oclgrind_driver liboclgrind-rt-icd.so PATH_SUFFIXES lib/oclgrind lib)
  foreach(pair blocks=31 conv=199 copy=251 depthwise=307 gather=127 map=311 normalize=199 pool=223 reduce=331 resize=157)
    string(REPLACE "=" ";" pair ${pair})
    list(POP_FRONT pair name every)
    add_test(NAME opencl_${name} COMMAND test_prim_${name})
    set_property(TEST opencl_${name} PROPERTY ENVIRONMENT TEGULA_TEST_DEVICE=opencl TEGULA_TEST_SHARE=1/${every} TEGULA_CACHE=)
    add_test(NAME oclgrind_${name} COMMAND test_prim_${name})
    set_property(TEST oclgrind_${name} PROPERTY ENVIRONMENT TEGULA_TEST_DEVICE=opencl TEGULA_TEST_SHARE=2/${every} TEGULA_CACHE=
                 TEGULA_OPENCL_FORM=plain OCL_ICD_VENDORS=${oclgrind_driver} OCLGRIND_DATA_RACES=1)
    set_tests_properties(oclgrind_${name} PROPERTIES FAIL_REGULAR_EXPRESSION "Kernel: ;OCLGRIND"
                         DISABLED $<NOT:$<BOOL:${oclgrind_driver}>>)
  endforeach()
  # Oclgrind cannot run the funnel shifts that its own optimizer makes of byte shuffles.
  set_property(TEST oclgrind_copy APPEND PROPERTY ENVIRONMENT OCLGRIND_BUILD_OPTIONS=-O0)
endif()

if(TEGULA_EXAMPLES)
  foreach(example "quantized_operator;2 2 3 2 5 2 6 2" "small_network;upright 0.98, level 0.02")
    list(POP_FRONT example name expected)
    add_test(NAME example_${name} COMMAND example_${name})
    set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${expected}\n$")
  endforeach()
endif()

if(TEGULA_FUZZ)
  add_subdirectory(fuzz)
endif()
