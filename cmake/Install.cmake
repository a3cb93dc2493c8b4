# Installs the libraries and headers, with a CMake package and a pkg-config file; both work wherever the prefix moves.
# `cpack` makes a Debian package of the same files and the command-line tool.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tegula)

install(TARGETS tegula tegula_static EXPORT tegula INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tegula TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tegula RENAME copyright)

install(EXPORT tegula NAMESPACE tegula:: FILE tegula-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(tegula-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/tegula-config.cmake ${PROJECT_BINARY_DIR}/tegula-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tegula.pc.in tegula.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tegula.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The Tegula authors")
  set(CPACK_PACKAGE_DESCRIPTION "Tegula runs .tflite and .onnx models, and single operators, on CPUs and OpenCL GPUs.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libs)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS ocl-icd-libopencl1)
  include(CPack)
endif()
