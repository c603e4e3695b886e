#!/usr/bin/env bash
# Rewrites the lock files from pyproject.toml. Arguments go to uv, for example --upgrade.
set -euo pipefail
unset CDPATH
export PATH="$PATH:$HOME/.local/bin"
cd "$(dirname "${BASH_SOURCE[0]}")/.."
compile() {
  uv pip compile --quiet --universal --python-version 3.11 --no-annotate \
    --custom-compile-command scripts/lock.sh "$@"
}
compile pyproject.toml --output-file requirements/runtime.txt "$@"
compile pyproject.toml --output-file requirements/dev.txt --group dev --constraint requirements/runtime.txt "$@"
compile --output-file requirements/analysis.txt --group analysis "$@"
compile pyproject.toml --output-file requirements/bundle.txt --group bundle --constraint requirements/runtime.txt "$@"
