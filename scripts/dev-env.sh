#!/usr/bin/env bash
# Creates or updates .venv, with the package in editable form and the development tools, and installs whatever else
# the quick tests need.
set -euo pipefail
unset CDPATH
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/system.sh
source scripts/system.sh
ensure_system
ensure_packages zsh fish
scripts/engine-source.sh >/dev/null &
wheel=$(scripts/engine-wheel.sh)
wait $!
[ -x .venv/bin/python ] || uv venv --quiet --python '>=3.11' .venv
# The jail cannot write bytecode, so it would compile the parsers at each start.
uv pip install --quiet --compile-bytecode --python .venv --constraint requirements/dev.txt \
  --group dev --editable . "$wheel"
