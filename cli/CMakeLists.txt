find_package(PkgConfig REQUIRED)
pkg_check_modules(cli_libraries REQUIRED IMPORTED_TARGET jansson libexif libjpeg libpng stb)

# embed(NAME FILE) writes NAME.c, which defines the file's bytes as NAME and their number as NAME_size.
function(embed name file)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  file(CONFIGURE OUTPUT ${name}.c CONTENT "#include <stddef.h>
_Alignas(16) const unsigned char ${name}[] = {${bytes}};
const size_t ${name}_size = sizeof ${name};
")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endfunction()

embed(demo_classifier demo/classifier.tflite)
embed(demo_images demo/images.png)

# All but main() is a library, so that tests and fuzzers can call the file readers.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main.c$")
add_library(tegula_cli_parts STATIC ${sources} demo_classifier.c demo_images.c)
target_include_directories(tegula_cli_parts PUBLIC .)
target_compile_definitions(tegula_cli_parts PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(tegula_cli_parts PUBLIC tegula_static PkgConfig::cli_libraries m)

add_executable(tegula_cli main.c)
set_target_properties(tegula_cli PROPERTIES OUTPUT_NAME tegula RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(tegula_cli PRIVATE tegula_cli_parts)
install(TARGETS tegula_cli)
