# libFuzzer targets, for Clang. CTest gives each a short seeded round; tools/fuzz.sh runs one for longer.

function(add_fuzzer name source)
  add_executable(fuzz_${name} ${source})
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  add_test(NAME fuzz_${name} COMMAND ${PROJECT_SOURCE_DIR}/tools/fuzz.sh $<TARGET_FILE:fuzz_${name}> --quick)
  set_tests_properties(fuzz_${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

add_library(fuzz_support STATIC exercise.c mutate.c)
target_link_libraries(fuzz_support PUBLIC test_support)

add_fuzzer(operator operator.c fuzz_support)
add_fuzzer(tflite model.c fuzz_support)
add_fuzzer(onnx model.c fuzz_support)
target_compile_definitions(fuzz_tflite PRIVATE WANTS_TFLITE=true)
target_compile_definitions(fuzz_onnx PRIVATE WANTS_TFLITE=false)
if(TEGULA_CLI)
  add_fuzzer(npy npy.c fuzz_support tegula_cli_parts)
endif()
