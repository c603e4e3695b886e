#!/usr/bin/env bash
# Sets up what the quick tests need and runs them, or with --slow first, the others. Other arguments go to pytest.
set -euo pipefail
unset CDPATH
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/dev-env.sh
marked="not slow"
if [ "${1:-}" = --slow ]; then
  shift
  marked=slow
  # The kit's tests need it, and it takes longer to compile than a test may run.
  scripts/engine-wheel.sh --portable >/dev/null
fi
exec .venv/bin/pytest -m "$marked" --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
