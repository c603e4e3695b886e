#!/usr/bin/env bash
# Sets up what the quick tests need and runs them, or with --slow, the others. Other arguments go to pytest.
set -euo pipefail
unset CDPATH
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/system.sh
source scripts/system.sh

set_up_slow() {
  # For the container jail; the next two let Podman run without root. Then to build the single file and the kit;
  # then for a system-call trace, older CPUs, a FAT32 image, disks that ignore case, and the user's own tools.
  ensure_packages podman runc /usr/bin/python3 newuidmap slirp4netns objdump python3-config patchelf \
    strace qemu-x86_64 mformat mkfs.exfat mount.exfat-fuse lowntfs-3g git-lfs npm
  scripts/test-image.sh >/dev/null
  # uv does not read pip's settings. A local wheel folder can spare the download of torch's CUDA build.
  UV_FIND_LINKS=${UV_FIND_LINKS:-${PIP_FIND_LINKS:-.venv}} \
    uv pip install --quiet --python .venv --constraint requirements/dev.txt --group oracle &
  # The single file's tests need every CPU variant of the engine, but not its speed. These flags are part of the
  # wheel's name in the cache, so a real kit never gets this one.
  export CMAKE_ARGS="-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DCMAKE_CXX_FLAGS=-DNDEBUG -DGGML_ALL_WARNINGS=OFF ${CMAKE_ARGS:-}"
  scripts/engine-wheel.sh --portable >/dev/null
  wait $!
}

slow="" arguments=()
for word in "$@"; do
  if [ "$word" = --slow ]; then slow=yes; else arguments+=("$word"); fi
done
scripts/dev-env.sh
if [ -n "$slow" ]; then
  set_up_slow
  chosen=(-m slow --dist loadfile --no-loadscope-reorder)
else
  chosen=(-m "not slow" --dist worksteal)
fi

# Without bytecode, each of the many Pythons that the tests start would compile its imports again.
unset PYTHONDONTWRITEBYTECODE
# Many tests wait for a process, so there are more workers than cores. An idle thread must then not spin.
export OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1
exec .venv/bin/pytest "${chosen[@]}" --numprocesses $((2 * $(nproc))) --maxprocesses 8 "${arguments[@]}"
