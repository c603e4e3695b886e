#!/usr/bin/env bash
# Installs apodex for the current user, gets a model, and shows it fixing a bug. Safe to run again.
{ # One block, so that a copy that was cut short fails and does not pass for done.
set -euo pipefail
unset CDPATH
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

usage="Usage: ./install.sh [--model NAME] [--analysis] [--gpu cuda|vulkan|none] [--no-demo]
       ./install.sh --offline KIT [--no-demo]
       ./install.sh --uninstall"
misused() { echo "$usage" >&2; exit 2; }
model="" analysis="" gpu="" kit="" demo=yes
while [ $# -gt 0 ]; do
  case $1 in
    --model | --gpu | --offline) [ -n "${2:-}" ] || misused ;;
  esac
  case $1 in
    --model) model=$2; shift ;;
    --gpu) gpu=$2; shift ;;
    --offline) kit=$2; shift ;;
    --analysis) analysis=yes ;;
    --no-demo) demo= ;;
    --uninstall) [ $# = 1 ] && [ -z "$model$analysis$gpu$kit" ] || misused; exec bash "$here/scripts/uninstall.sh" ;;
    -h | --help) echo "$usage"; exit 0 ;;
    *) misused ;;
  esac
  shift
done
case $gpu in "" | cuda | vulkan | none) ;; *) misused ;; esac

users_path=$PATH
stage() { printf '\n==> %s\n' "$1"; }
refuse() { echo "$1 Nothing was installed." >&2; exit 1; }
check_sums() { (cd "$1" && sha256sum --check --strict --quiet -); }
require_vacant() {
  [ ! -e "$1" ] || grep -aqE -m 1 '^(# apodex as one file|from apodex_cli)' "$1" ||
    refuse "$1 is another program. Move it away, or set XDG_BIN_HOME to another folder."
}

# It stands here because it has to run before any other script of the kit.
verify_kit() {
  stage "Verifying the kit"
  [ -f "$kit/SHA256SUMS" ] || refuse "$kit is not a kit, or not all of one: it has no SHA256SUMS."
  kit=$(cd -- "$kit" && pwd)
  # The probe is listed last, so a list that was cut short does not pass.
  [[ $(tail -n 1 "$kit/SHA256SUMS") = *"  probe.sh" ]] && check_sums "$kit" <"$kit/SHA256SUMS" >&2 ||
    refuse "The kit is damaged. Copy it again."
  echo "The kit is whole. Its fingerprint is $(sha256sum <"$kit/SHA256SUMS" | cut -d' ' -f1)"
}

# Each way sets `bin`, the folder that the command is in.
if [ -n "$kit" ]; then
  [ -z "$model$analysis$gpu" ] || misused
  verify_kit
  # shellcheck source=scripts/install-kit.sh
  source "$kit/scripts/install-kit.sh"
elif [ -f "$here/pyproject.toml" ]; then
  # shellcheck source=scripts/install-source.sh
  source "$here/scripts/install-source.sh"
else
  printf 'This is a kit. Install it with: bash %q --offline %q\n' "$here/install.sh" "$here" >&2
  exit 2
fi

if [ -n "$demo" ]; then
  stage "A first job, in a temporary folder"
  example=$(mktemp -d)
  trap 'rm -rf "$example"' EXIT
  for file in basket.py test_basket.py; do cat "$here/scripts/example/$file" >"$example/$file"; done
  python=python3
  command -v python3 >/dev/null || python="analysis-python"
  status=0
  "$bin/apodex" --print --yes --cwd "$example" ${model:+--model "$model"} --check "$python -m unittest -q" \
    "Fix the bug that makes the test fail." || status=$?
  case $status in
    0) ;;
    3 | 4) echo "apodex works, but the model did not find the fix this time." ;;
    *) echo "apodex is installed but could not run the example. The reason is above." >&2; exit "$status" ;;
  esac
fi

printf '\napodex is installed. Run it in a project folder: apodex\n'
case ":$users_path:" in
  *":$bin:"*) ;;
  *) echo "First add it to your PATH: export PATH=\"$bin:\$PATH\"" ;;
esac
}
