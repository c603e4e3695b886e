# shellcheck shell=bash disable=SC2154
# Sourced by install.sh: installs a verified kit for this user. It needs neither root nor a network.
data=${XDG_DATA_HOME:-$HOME/.local/share}/apodex-cli
bin=${XDG_BIN_HOME:-$HOME/.local/bin}

model=$(cat "$kit/model/name")
stored=$data/models/$model
lacking=$(cat "$kit/model/joined.sha256")
if [ -e "$stored" ]; then
  # A model that was stored without its projector gets it now.
  lacking=$(grep -F "  mmproj-$model.gguf" <<<"$lacking") && [ ! -e "$stored/mmproj-$model.gguf" ] || lacking=
  grep -vxF -e "$lacking" "$kit/model/joined.sha256" | check_sums "$stored" >/dev/null 2>&1 && [ -f "$stored/manifest.json" ] ||
    refuse "$stored holds another model of that name, or a damaged one. Move it away, and run this again."
fi

require_vacant "$bin/apodex"

stage "This machine"
sh "$kit/probe.sh" || refuse "This machine lacks something: see above."

stage "Unpacking"
mkdir -p "$data/models" "$bin" && [ -w "$bin" ] || refuse "You cannot write in $bin. Set XDG_BIN_HOME to a folder of yours."
exec 9>"$data/.install.lock"
flock --nonblock 9 || refuse "Another installation is running."
# All is put together here first, so a full disk or a pulled stick leaves an older installation as it was.
new=$data/.installing
new_model=$data/models/.installing
rm -rf "$new" "$new_model"
mkdir "$new"
trap 'rm -rf "$new" "$new_model"' EXIT
broke_off() { refuse "The kit could not be copied: see above. Check the stick and the free space."; }
unpack() { mkdir "$new/$1" && tar -xzf - --no-same-owner -C "$new/$1" <"$kit/$1.tar.gz"; }

install "$kit/apodex" "$new/apodex" && "$new/apodex" --help >/dev/null && unpack analysis || broke_off
if ! command -v git >/dev/null || ! command -v bwrap >/dev/null; then unpack programs || broke_off; fi
if [ -n "$lacking" ]; then
  mkdir "$new_model"
  while read -r _ file; do
    cat "$kit/model/$file".[0-9][0-9][0-9][0-9] >"$new_model/$file" || broke_off
  done <<<"$lacking"
  install -m 644 "$kit/model/manifest.json" "$new_model" && check_sums "$new_model" <<<"$lacking" || broke_off
fi
cp -r --no-preserve=mode "$kit/licences" "$new" || broke_off
# It remembers where this installation is, whatever a later shell's variables say.
{ printf '#!/usr/bin/env bash\nXDG_DATA_HOME=%q XDG_BIN_HOME=%q\n' "${data%/*}" "$bin"; tail -n +2 "$kit/scripts/uninstall.sh"; } >"$new/uninstall.sh"
chmod +x "$new/uninstall.sh"
sync -f "$new" "$data/models"

if [ ! -e "$stored" ]; then
  mv -T "$new_model" "$stored"
elif [ -n "$lacking" ]; then
  mv "$new_model/manifest.json" "$new_model"/*.gguf "$stored"
fi
for part in analysis programs licences uninstall.sh; do
  rm -rf "${data:?}/$part"
  [ ! -e "$new/$part" ] || mv "$new/$part" "$data"
done
bash "$kit/scripts/analysis-command.sh" "$data/analysis"
mv -fT "$new/apodex" "$bin/apodex"
rmdir "$new"
for unpacked in "$data"/unpacked/*; do
  # What an older version unpacked goes, unless it is still running.
  grep -qsF "unpacked/${unpacked##*/}" "$bin/apodex" /proc/[0-9]*/maps || rm -rf "$unpacked"
done
exec 9>&-

# Only what the checksums cover.
if pieces=$(grep -o 'image/image.tar.gz.[0-9]*$' "$kit/SHA256SUMS"); then
  stage "The container image"
  for engine in podman docker ""; do ! "$engine" info >/dev/null 2>&1 || break; done
  if [ -n "$engine" ]; then
    (cd "$kit" && xargs cat <<<"$pieces") | gunzip | "$engine" load
  else
    echo "Neither Podman nor Docker runs here, so the image was not loaded. Run this again when one does."
  fi
fi
printf 'To remove it again: %q\n' "$data/uninstall.sh"
[ -z "${XDG_DATA_HOME:-}" ] || printf 'Every shell that runs it needs: export XDG_DATA_HOME=%q\n' "$XDG_DATA_HOME"
