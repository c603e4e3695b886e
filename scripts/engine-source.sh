#!/usr/bin/env bash
# Prints the path of the unpacked llama-cpp-python source distribution, downloading it if the
# cache has none. It holds all of llama.cpp under vendor/, with real models' chat templates.
set -euo pipefail
unset CDPATH
export PATH="$PATH:$HOME/.local/bin"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
version=$(sed -n 's/.*"llama-cpp-python==\([0-9.]*\)".*/\1/p' "$root/pyproject.toml")
sources=${XDG_CACHE_HOME:-$HOME/.cache}/apodex-cli/sources
folder=$sources/llama_cpp_python-$version

if [ ! -d "$folder" ]; then
  mkdir -p "$sources"
  work=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  echo "Downloading the engine's source. This happens once." >&2
  uv venv --quiet --seed --no-project --python '>=3.11' "$work/env"
  "$work/env/bin/pip" download --quiet --disable-pip-version-check --no-deps --no-cache-dir \
    --no-binary llama-cpp-python --dest "$work" "llama-cpp-python==$version" >&2
  tar -xzf "$work"/*.tar.gz --no-same-owner -C "$work"
  [ -d "$folder" ] || mv "$work/$(basename "$folder")" "$sources/"
fi
echo "$folder"
