# The package is laid out under the build folder as it is in a wheel, so that PYTHONPATH=<build>/python imports it.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

set(package ${CMAKE_CURRENT_BINARY_DIR}/tegula)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(tegula_python MODULE ${sources})
set_target_properties(tegula_python PROPERTIES OUTPUT_NAME _native.abi3 LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(tegula_python PRIVATE Py_LIMITED_API=0x030a0000)
target_link_libraries(tegula_python PRIVATE tegula_static Python::NumPy)
target_link_options(tegula_python PRIVATE LINKER:--exclude-libs,ALL)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS tegula/*.py tegula/*.pyi tegula/py.typed)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS tegula_python DESTINATION tegula COMPONENT python EXCLUDE_FROM_ALL)
