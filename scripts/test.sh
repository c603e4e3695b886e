#!/usr/bin/env bash
# Sets up what the tests need and runs them. Arguments go to pytest.
set -euo pipefail
unset CDPATH
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scripts/dev-env.sh
# The kit's tests need it, and it takes longer to compile than a test may run.
scripts/engine-wheel.sh --portable >/dev/null
exec .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
