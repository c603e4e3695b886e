#!/usr/bin/env bash
# Builds the kit: a new folder with the single file, a model, and all else that a machine without a network needs.
set -euo pipefail
unset CDPATH
usage="Usage: scripts/kit.sh --model NAME [--image] [--split SIZE] FOLDER"
misused() { echo "$usage" >&2; exit 2; }
model="" image="" piece=2G kit=""
while [ $# -gt 0 ]; do
  case $1 in
    --model) model=${2:-}; shift || misused ;;
    --split) piece=${2:-}; shift || misused ;;
    --image) image=yes ;;
    -h | --help) echo "$usage"; exit 0 ;;
    -* | "") misused ;;
    *) [ -z "$kit" ] || misused; kit=$(realpath -m -- "$1") ;;
  esac
  shift || misused
done
[ -n "$model" ] && [ -n "$kit" ] || misused
[[ $piece =~ ^[1-9][0-9]{0,3}[MG]$ ]] && [ "$(numfmt --from=iec "$piece")" -lt $((4 << 30)) ] ||
  { echo "--split takes a size under 4G, the limit of FAT32, such as 700M." >&2; exit 2; }
[ ! -e "$kit" ] || { echo "$kit exists. Give the name of a new folder." >&2; exit 2; }

cd "$(dirname "${BASH_SOURCE[0]}")/.."
# shellcheck source=scripts/bundle/workshop.sh
source scripts/bundle/workshop.sh
mkdir -p "$kit"
trap 'rm -rf "$work" "$kit"' EXIT

# This machine's git and bubblewrap, with every library but the C library, to run from any folder.
gather_programs() {
  local bin=$work/programs/bin git bwrap libraries
  git=$(git --exec-path)/git bwrap=$(command -v bwrap)
  mapfile -t libraries < <(ldd "$git" "$bwrap" | grep -oP '=> \K/\S+' | grep -vP '/(ld-|lib(c|m|dl|rt|pthread)\.so)' | sort -u)
  install -D -t "$bin/lib" "${libraries[@]}"
  install -D -t "$bin/git-core" "$git"
  install "$bwrap" "$bin"
  install scripts/kit/git.sh "$bin/git"
  # Not LD_LIBRARY_PATH, which the jail would see.
  patchelf --force-rpath --set-rpath "\$ORIGIN/lib:\$ORIGIN/../lib" "$bin/bwrap" "$bin/git-core/git"
  "$python" -B scripts/bundle/licences.py "$kit/licences" "$git" "$bwrap" "${libraries[@]}"
  pack "$work/programs" >"$kit/programs.tar.gz"
}

save_image() {
  local engine name=localhost/apodex-jail
  for engine in podman docker ""; do ! "$engine" info >/dev/null 2>&1 || break; done
  [ -n "$engine" ] || { echo "--image needs Podman or Docker, and neither runs." >&2; exit 1; }
  "$engine" image inspect $name >/dev/null 2>&1 || "$work/env/bin/apodex" jail build
  mkdir "$kit/image"
  "$engine" save $name | gzip | split -d -a4 -b "$piece" - "$kit/image/image.tar.gz."
}

ensure_packages patchelf
open_workshop
"$python" -I -B scripts/kit/model.py "$kit" "$model" "$piece" >"$work/model"
read -r model_mb memory_mb < <(tail -n 1 "$work/model")
[ -z "$image" ] || save_image
build_single_file "$kit/apodex"
build_analysis "$kit/analysis.tar.gz"
gather_programs
cp -r --no-preserve=mode "$work"/{apodex,analysis}/licences "$kit"
cp -r --no-preserve=mode --parents install.sh {README,CHANGELOG,CONTRIBUTING}.md docs scripts/{install-kit,uninstall,analysis-command}.sh \
  scripts/example/*.py "$kit"
cp scripts/kit/START.txt "$kit"

disk_mb=$(du -smc "$work"/{apodex,analysis,programs,single} | tail -n 1 | cut -f1)
needs="system='$(uname -sm)' glibc=$(glibc_needed "$work"/{apodex,analysis,programs}) model=$(cat "$kit/model/name")"
sed "s/^system=''.*/$needs model_mb=$model_mb disk_mb=$disk_mb memory_mb=$memory_mb/" scripts/kit/probe.sh >"$kit/probe.sh"
(cd "$kit" && find . -type f ! -path ./probe.sh -printf '%P\0' | sort -z | xargs -0 sha256sum -- && sha256sum probe.sh) >"$work/sums"
cp "$work/sums" "$kit/SHA256SUMS"
sync -f "$kit"

trap 'rm -rf "$work"' EXIT
echo "The kit is in $kit ($(du -sh "$kit" | cut -f1)). Its fingerprint is $(sha256sum <"$work/sums" | cut -d' ' -f1)"
