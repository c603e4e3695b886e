# shellcheck shell=bash
# Sourced after system.sh: which GPU backend suits this machine, and the engine's build for it.

cuda_compiler() { PATH=$PATH:/usr/local/cuda/bin:/opt/cuda/bin command -v "${CUDACXX:-nvcc}"; }

# Prints cuda, vulkan or none. A Mac gets Metal with none, and CMAKE_ARGS that name a backend are left to decide.
find_gpu() {
  if [ "$(uname -s)" = Darwin ] || [[ ${CMAKE_ARGS:-} =~ GGML_(CUDA|VULKAN|HIP|SYCL)= ]]; then
    echo none
  elif [[ $(nvidia-smi -L 2>/dev/null) = GPU* ]] && cuda_compiler >/dev/null; then
    echo cuda
  # Integrated graphics share the CPU's memory and its limits, so they are used only on request.
  elif [[ $(vulkaninfo --summary 2>/dev/null) = *PHYSICAL_DEVICE_TYPE_DISCRETE_GPU* ]]; then
    echo vulkan
  else
    echo none
  fi
}

# Prints the path of the wheel.
engine_for() (
  case $1 in
    cuda)
      CUDACXX=$(cuda_compiler) || { echo "CUDA needs its toolkit, and there is no nvcc. Install it first." >&2; exit 1; }
      export CUDACXX CMAKE_ARGS="-DGGML_CUDA=ON ${CMAKE_ARGS:-}"
      # The engine would look for the toolkit's libraries only where the system keeps its own.
      for folder in "${CUDACXX%/*/*}"/lib{64,}; do
        [ ! -e "$folder/libcudart.so" ] || export LDFLAGS="-Wl,-rpath,$folder ${LDFLAGS:-}"
      done
      ;;
    vulkan)
      [ -n "${VULKAN_SDK:-}" ] || ensure_packages glslc vulkan.h spirv.hpp || exit
      # The compiler would find this out only after all the shaders.
      grep -qs VK_EXT_layer_settings "${VULKAN_SDK:-/usr}/include/vulkan/vulkan_core.h" || {
        echo "The Vulkan headers are too old for llama.cpp. Install the Vulkan SDK, and set VULKAN_SDK to it." >&2
        exit 1
      }
      export CMAKE_ARGS="-DGGML_VULKAN=ON ${CMAKE_ARGS:-}"
      ;;
  esac
  scripts/engine-wheel.sh
)
