# shellcheck shell=bash disable=SC2154
# Sourced by install.sh: compiles the engine, installs this checkout, and downloads a model.
cd "$here" || exit
# shellcheck source=scripts/system.sh
source scripts/system.sh
# shellcheck source=scripts/gpu.sh
source scripts/gpu.sh

stage "System programs"
ensure_system
bin=$(uv tool dir --bin)
require_vacant "$bin/apodex"

stage "The engine"
backend=${gpu:-$(find_gpu)}
if ! wheel=$(engine_for "$backend"); then
  [ -z "$gpu" ] && [ "$backend" != none ] || exit 1
  echo "The $backend build failed, so models will run on the CPU. To try it again: ./install.sh --gpu $backend" >&2
  wheel=$(engine_for none)
fi

stage "apodex"
uv tool install --force --quiet --compile-bytecode --python '>=3.11' --reinstall-package apodex-cli \
  --constraints requirements/runtime.txt --with "$wheel" .
if [ "$(uname -s)" = Darwin ]; then
  stage "The jail's image"
  (cd && "$bin/apodex" jail build)
  [ -z "$analysis" ] || echo "On a Mac the analysis environment has to come with the image: see docs/documents.md." >&2
elif [ -n "$analysis" ]; then
  folder=$(scripts/analysis-env.sh)
  echo "The analysis environment is in $folder"
fi

stage "The jail"
if fault=$(cd / && { "$bin/apodex" doctor || true; } | sed -n 's/^fault  *jail  *//p' | grep .); then
  echo "$fault" >&2
  if [ "$(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
    cat >&2 <<'END'

AppArmor keeps bubblewrap from making the jail. To allow it:

  sudo apt-get install apparmor-profiles
  sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict

END
  fi
  echo "apodex is installed, but runs nothing without a jail. No model was downloaded. Mend that, and run this again." >&2
  exit 1
fi

stage "The model"
"$bin/apodex" models pull ${model:+"$model"}
