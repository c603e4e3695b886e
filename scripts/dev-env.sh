#!/usr/bin/env bash
# Creates or updates .venv: the package in editable form, the development tools and the test oracles.
set -euo pipefail
unset CDPATH
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/system.sh
source scripts/system.sh
ensure_system
# For the container jail's tests. The last two let Podman run without root.
ensure_packages podman runc /usr/bin/python3 newuidmap slirp4netns
ensure_packages zsh fish shellcheck
# To build the single file and the kit; then for a system-call trace, older CPUs, and a FAT32 image.
ensure_packages objdump python3-config patchelf strace qemu-x86_64 mformat
scripts/test-image.sh >/dev/null
scripts/analysis-env.sh "${XDG_CACHE_HOME:-$HOME/.cache}/apodex-cli/test-analysis" >/dev/null
wheel=$(scripts/engine-wheel.sh)
[ -x .venv/bin/python ] || uv venv --quiet --python '>=3.11' .venv
# uv does not read pip's settings. A local wheel folder can spare the download of torch's CUDA build.
UV_FIND_LINKS=${UV_FIND_LINKS:-${PIP_FIND_LINKS:-$(dirname "$wheel")}} \
  uv pip install --quiet --python .venv --constraint requirements/dev.txt \
  --group dev --group oracle --editable . "$wheel"
