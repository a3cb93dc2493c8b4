# Defines tegula::tegula, the shared library, and tegula::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tegula-targets.cmake)
