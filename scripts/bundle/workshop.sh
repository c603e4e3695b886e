# shellcheck shell=bash
# Sourced by bundle.sh and kit.sh, in the repository's root: an environment to freeze from, and the two builds.
# shellcheck source=scripts/system.sh
source scripts/system.sh

[ "$(uname -s)" = Linux ] || { echo "The single file is built on Linux, for Linux." >&2; exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python=$work/env/bin/python

open_workshop() {
  ensure_system
  # PyInstaller needs objdump, and Python as a shared library.
  ensure_packages objdump python3-config
  local wheel
  wheel=$(scripts/engine-wheel.sh --portable)
  uv venv --quiet --no-project --python '>=3.11' "$work/env"
  uv pip install --quiet --python "$python" --reinstall-package apodex-cli --constraint requirements/bundle.txt \
    --group bundle "$wheel" .
}

freeze() { (cd "$work" && "$python" -B "$OLDPWD/scripts/bundle/freeze.py" "$@"); }

pack() { tar -C "$1" --owner=0 --group=0 --numeric-owner -cf - . | gzip; }

# The newest glibc that a program in these folders asks for.
glibc_needed() {
  { find "$@" -type f \( -name '*.so*' -o -perm -u+x \) -exec objdump -p {} + 2>/dev/null || true; } |
    grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -n 1
}

# Usage: build_single_file FILE. Its unpacked form stays in $work/apodex.
build_single_file() {
  echo "Freezing apodex." >&2
  local tree=$work/apodex launcher=scripts/bundle/launcher.sh sum
  mkdir "$tree"
  freeze apodex "$tree"
  ln -s apodex "$tree/bin/python"
  mkdir "$tree/licences/llama.cpp"
  cp "$(scripts/engine-source.sh)/vendor/llama.cpp/LICENSE" "$tree/licences/llama.cpp"
  pack "$tree" >"$work/payload"
  sum=$(sha256sum <"$work/payload" | cut -d' ' -f1)
  sed -e "s/@SUM@/$sum/; s/@KEY@/${sum:0:16}/; s/@SYSTEM@/$(uname -sm)/g; s/@GLIBC@/$(glibc_needed "$tree")/g" \
    -e "s/@LINE@/$(($(wc -l <$launcher) + 1))/; s/@MEGABYTES@/$(du -sm "$tree" | cut -f1)/" $launcher |
    cat - "$work/payload" >"$work/single"
  install -D "$work/single" "$1"
}

# Usage: build_analysis FILE. Its unpacked form stays in $work/analysis.
build_analysis() {
  echo "Freezing the analysis environment." >&2
  uv pip install --quiet --python "$python" --target "$work/analysis/lib/site-packages" --link-mode copy \
    --requirement requirements/analysis.txt
  rm -rf "$work/analysis/lib/site-packages/"{bin,pandas/tests}
  # The jail cannot write bytecode, and unpacking must not make it stale.
  "$python" -m compileall -qq -j0 --invalidation-mode unchecked-hash -s "$work" "$work/analysis/lib/site-packages"
  freeze python "$work/analysis"
  pack "$work/analysis" >"$1"
}
