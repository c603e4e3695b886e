#!/usr/bin/env bash
# Prints the path of a llama-cpp-python wheel, building it if the cache has none. It is compiled for this CPU,
# or with --portable for every CPU of this architecture. CMAKE_ARGS selects a GPU backend, such as -DGGML_CUDA=ON.
set -euo pipefail
unset CDPATH
export PATH="$PATH:$HOME/.local/bin"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
version=$(sed -n 's/.*"llama-cpp-python==\([0-9.]*\)".*/\1/p' "$root/pyproject.toml")

if [ "${1:-}" = --portable ]; then
  cpu=$(uname -sm)
  wait="for every kind of CPU. This happens once and takes about 10 minutes on two cores."
  # Each variant is a library of its own, which has to land beside the others.
  CMAKE_ARGS="-DGGML_NATIVE=OFF -DGGML_BACKEND_DL=ON -DGGML_CPU_ALL_VARIANTS=ON -DCMAKE_INSTALL_BINDIR=llama_cpp/lib ${CMAKE_ARGS:-}"
else
  # A cache shared between machines must not hand one CPU's wheel to another.
  cpu=$(grep -m1 -E '^(flags|Features)' /proc/cpuinfo 2>/dev/null || sysctl -n machdep.cpu.brand_string 2>/dev/null || uname -m)
  wait="for this CPU. This happens once and takes a few minutes."
fi
toolchain="${CC:-} ${CXX:-} $("${CXX:-c++}" -dumpversion 2>&1 || true) $(getconf GNU_LIBC_VERSION 2>&1 || true)"
if [[ ${CMAKE_ARGS:-} = *GGML_CUDA=* ]]; then
  # Such a wheel has code only for the kinds of card that are present, and needs its toolkit's libraries.
  toolchain+=$("${CUDACXX:-nvcc}" --version 2>&1 || true)$(nvidia-smi --query-gpu=compute_cap --format=csv 2>&1 || true)
fi
ours=(scripts/engine.cmake inference/kernels/q4_0.cpp)
key=$({ echo "$cpu ${CMAKE_ARGS:-} $toolchain"; cd "$root"; cat "${ours[@]}"; } | cksum | cut -d' ' -f1)
folder=${XDG_CACHE_HOME:-$HOME/.cache}/apodex-cli/wheels/$version-$key

if [ ! -d "$folder" ]; then
  mkdir -p "$(dirname "$folder")"
  work=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  echo "Compiling llama.cpp $wait" >&2
  uv venv --quiet --seed --no-project --python '>=3.11' "$work/env"
  tar -cf - -C "$root" "${ours[@]}" | tar -xf - -C "$work"
  if ! CMAKE_ARGS="${CMAKE_ARGS:-}" SKBUILD_CMAKE_DEFINE="CMAKE_PROJECT_INCLUDE=$work/scripts/engine.cmake" \
    "$work/env/bin/pip" wheel --verbose --no-deps --no-cache-dir --no-binary llama-cpp-python \
    --wheel-dir "$work/wheel" "llama-cpp-python==$version" 2>&1 |
    while IFS= read -r line; do
      printf '%s\n' "$line" >>"$work/log"
      if [[ $line =~ ^\ *\[([0-9]+/[0-9]+|\ *[0-9]+%)\] ]]; then printf '\r  compiling %s' "${BASH_REMATCH[1]}" >&2; fi
    done; then
    tail -n 30 "$work/log" >&2
    echo "llama.cpp did not compile. The end of the build log is above." >&2
    exit 1
  fi
  echo >&2
  [ -d "$folder" ] || mv "$work/wheel" "$folder"
fi
ls "$folder"/*.whl
