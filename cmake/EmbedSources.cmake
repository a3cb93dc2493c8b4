# cmake -DOUTPUT=FILE -DSOURCES=A;B -P EmbedSources.cmake writes each source as a C string, tg_cl_NAME_source.

set(definitions "#include \"opencl/text.h\"\n")
foreach(source ${SOURCES})
  get_filename_component(name ${source} NAME_WE)
  file(READ ${source} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND definitions "const char tg_cl_${name}_source[] = \"${bytes}\";\n")
endforeach()
file(WRITE ${OUTPUT} "${definitions}")
