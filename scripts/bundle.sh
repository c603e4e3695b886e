#!/usr/bin/env bash
# Builds apodex as one executable, with Python and the engine inside.
set -euo pipefail
unset CDPATH
usage="Usage: scripts/bundle.sh [FILE]   (the default is dist/apodex)"
case ${1:-} in
  -h | --help) echo "$usage"; exit 0 ;;
  -*) echo "$usage" >&2; exit 2 ;;
esac
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
file=$(realpath -m "${1:-$root/dist/apodex}")
[ $# -le 1 ] && [ ! -d "$file" ] || { echo "$usage" >&2; exit 2; }
cd "$root"
# shellcheck source=scripts/bundle/workshop.sh
source scripts/bundle/workshop.sh

open_workshop
build_single_file "$file"
echo "$file"
