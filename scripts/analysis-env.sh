#!/usr/bin/env bash
# Installs the analysis environment where apodex looks for it, or into the given folder, and prints its path.
set -euo pipefail
unset CDPATH
folder=$(realpath -m "${1:-${XDG_DATA_HOME:-$HOME/.local/share}/apodex-cli/analysis}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PATH="$PATH:$HOME/.local/bin"
key=$(cat scripts/analysis-{env,command}.sh requirements/analysis.txt <(echo "$folder") | sha256sum)

if ! { [ "$(cat "$folder/key" 2>/dev/null)" = "$key" ] && [ -x "$folder/bin/python" ]; }; then
  # apodex takes startup.bash for proof that the rest is whole, so it goes first and comes last.
  rm -f "$folder/key" "$folder/jail/startup.bash"
  uv venv --quiet --allow-existing --no-project --python '>=3.11' "$folder"
  uv pip sync --quiet --compile-bytecode --python "$folder" requirements/analysis.txt
  scripts/analysis-command.sh "$folder"
  echo "$key" >"$folder/key"
fi
echo "$folder"
