# shellcheck shell=bash disable=SC2154
# Sourced by install.sh: verifies a kit and installs it for this user. It needs neither root nor a network.
data=${XDG_DATA_HOME:-$HOME/.local/share}/apodex-cli
bin=${XDG_BIN_HOME:-$HOME/.local/bin}
refuse() { echo "$1 Nothing was installed." >&2; exit 1; }
check_sums() { (cd "$1" && sha256sum --check --strict --quiet -); }

stage "Verifying the kit"
[ -f "$kit/SHA256SUMS" ] || refuse "$kit is not a kit, or not all of one: it has no SHA256SUMS."
kit=$(cd -- "$kit" && pwd)
# The probe is listed last, so a list that was cut short does not pass.
[[ $(tail -n 1 "$kit/SHA256SUMS") = *"  probe.sh" ]] && check_sums "$kit" <"$kit/SHA256SUMS" >&2 ||
  refuse "The kit is damaged. Copy it again."
echo "The kit is whole. Its fingerprint is $(sha256sum <"$kit/SHA256SUMS" | cut -d' ' -f1)"

model=$(cat "$kit/model/name")
stored=$data/models/$model
if [ -e "$stored" ]; then
  check_sums "$stored" <"$kit/model/joined.sha256" >/dev/null 2>&1 && [ -f "$stored/manifest.json" ] ||
    refuse "$stored holds another model of that name, or a damaged one. Move it away, and run this again."
fi

stage "This machine"
sh "$kit/probe.sh" || refuse "This machine lacks something: see above."

stage "Unpacking"
mkdir -p "$data/models" "$bin"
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
if [ ! -e "$stored" ]; then
  mkdir "$new_model"
  while read -r _ file; do
    cat "$kit/model/$file".[0-9][0-9][0-9][0-9] >"$new_model/$file" || broke_off
  done <"$kit/model/joined.sha256"
  install -m 644 "$kit/model/manifest.json" "$new_model" && check_sums "$new_model" <"$kit/model/joined.sha256" || broke_off
fi
cp -r --no-preserve=mode "$kit/licences" "$new" && install "$kit/scripts/uninstall.sh" "$new" || broke_off
sync -f "$new" "$data/models"

[ ! -d "$new_model" ] || mv -T "$new_model" "$stored"
for part in analysis programs licences uninstall.sh; do
  rm -rf "${data:?}/$part"
  [ ! -e "$new/$part" ] || mv "$new/$part" "$data"
done
bash "$kit/scripts/analysis-command.sh" "$data/analysis"
mv -fT "$new/apodex" "$bin/apodex"
rmdir "$new"
exec 9>&-

if [ -d "$kit/image" ]; then
  stage "The container image"
  for engine in podman docker ""; do ! "$engine" info >/dev/null 2>&1 || break; done
  if [ -n "$engine" ]; then
    cat "$kit"/image/image.tar.gz.[0-9][0-9][0-9][0-9] | gunzip | "$engine" load
  else
    echo "Neither Podman nor Docker runs here, so the image was not loaded. Run this again when one does."
  fi
fi
printf 'To remove it again: %q\n' "$data/uninstall.sh"
