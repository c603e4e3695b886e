# CMake reads this after each project() of the engine's build.

# llama-cpp-python forces llama.cpp's "common" library on. apodex never loads it, and it is
# more than half of the compile time. A plain variable shadows the forced cache entry.
set(LLAMA_BUILD_COMMON OFF)

# mtmd encodes pictures. For video it would start ffmpeg outside the jail.
set(MTMD_VIDEO OFF)

# On x86, our Q4_0 kernels take the names of llama.cpp's, in every variant of the CPU backend.
function(apodex_replace_kernels)
  set(theirs ggml-cpu/arch/x86/repack.cpp)
  get_property(targets DIRECTORY src PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    if(sources MATCHES ${theirs})
      target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../inference/kernels/q4_0.cpp)
    endif()
  endforeach()
  set_property(SOURCE src/${theirs} DIRECTORY src APPEND PROPERTY COMPILE_DEFINITIONS
    ggml_gemv_q4_0_8x8_q8_0=replaced_gemv_q4_0 ggml_gemm_q4_0_8x8_q8_0=replaced_gemm_q4_0)
endfunction()

# GCC before 14 rejects ARM's SME. A portable build then makes those variants of the instructions before it.
function(apodex_do_without_sme)
  if(TARGET ggml-cpu-armv9.2_1)
    include(CheckCXXCompilerFlag)
    check_cxx_compiler_flag(-march=armv9.2-a+sme APODEX_HAS_SME)
    if(NOT APODEX_HAS_SME)
      foreach(number 1 2)
        get_target_property(options ggml-cpu-armv8.6_${number} COMPILE_OPTIONS)
        set_target_properties(ggml-cpu-armv9.2_${number} PROPERTIES COMPILE_OPTIONS "${options}")
      endforeach()
    endif()
  endif()
endfunction()

if(PROJECT_NAME STREQUAL "ggml")
  cmake_language(DEFER CALL apodex_do_without_sme)
  cmake_language(DEFER CALL apodex_replace_kernels)
endif()
