#!/usr/bin/env bash
# Prints the path of a llama-cpp-python wheel compiled for this machine, building it if the
# cache has none. CMAKE_ARGS selects a GPU backend, for example -DGGML_CUDA=ON.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
version=$(sed -n 's/.*"llama-cpp-python==\([0-9.]*\)".*/\1/p' "$root/pyproject.toml")

# The kernels are native, so a cache shared between machines must not hand one CPU's wheel to another.
cpu=$(grep -m1 -E '^(flags|Features)' /proc/cpuinfo 2>/dev/null || uname -m)
ours=(scripts/engine.cmake inference/kernels/q4_0.cpp)
key=$({ echo "$cpu ${CMAKE_ARGS:-} ${CC:-} ${CXX:-}"; cd "$root"; cat "${ours[@]}"; } | cksum | cut -d' ' -f1)
folder=${XDG_CACHE_HOME:-$HOME/.cache}/apodex-cli/wheels/$version-$key

if [ ! -d "$folder" ]; then
  mkdir -p "$(dirname "$folder")"
  work=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  echo "Compiling llama.cpp for this CPU. This happens once and takes a few minutes." >&2
  uv venv --quiet --seed --no-project --python '>=3.11' "$work/env"
  tar -cf - -C "$root" "${ours[@]}" | tar -xf - -C "$work"
  if ! CMAKE_ARGS="-DLLAVA_BUILD=OFF ${CMAKE_ARGS:-}" SKBUILD_CMAKE_DEFINE="CMAKE_PROJECT_INCLUDE=$work/scripts/engine.cmake" \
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
