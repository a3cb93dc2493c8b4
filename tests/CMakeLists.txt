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
