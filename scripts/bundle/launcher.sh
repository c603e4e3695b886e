#!/bin/sh
# apodex as one file: this script, then a tar archive that it unpacks once.
apodex_folder=${XDG_DATA_HOME:-${HOME:?}/.local/share}/apodex-cli/unpacked/@KEY@

unpack() (
  fail() { echo "$1" >&2; exit 6; }
  [ "$(uname -sm)" = "@SYSTEM@" ] || fail "This apodex is for @SYSTEM@, not $(uname -sm). Build it on such a machine."
  libc=$(getconf GNU_LIBC_VERSION 2>/dev/null)
  printf 'glibc @GLIBC@\n%s\n' "$libc" | sort -CV ||
    fail "This apodex needs glibc @GLIBC@ or later, and here is ${libc:-none}. Build it on a system as old as this one."
  home=${apodex_folder%/*}
  { mkdir -p "$home" && work=$(mktemp -d "$home/.new-XXXXXX"); } ||
    fail "apodex unpacks itself into $home, and cannot write there. Set XDG_DATA_HOME to a folder of yours."
  trap 'rm -rf "$work"' EXIT
  trap 'exit 130' INT HUP TERM
  [ "$(tail -n +@LINE@ <"$0" | sha256sum)" = "@SUM@  -" ] || fail "$0 is damaged or cut short. Copy it again."
  tail -n +@LINE@ <"$0" | TAR_OPTIONS='' tar -xz --no-same-owner -f - -C "$work" ||
    fail "apodex could not unpack itself into $home. It needs tar, gzip and @MEGABYTES@ MB there."
  "$work/bin/python" -I -c '' ||
    fail "Programs in $home do not run, perhaps because it is mounted noexec. Set XDG_DATA_HOME to another folder."
  sync -f "$work"
  # Of two first starts at once, one renames and the other uses what it left.
  mv -T "$work" "$apodex_folder" 2>/dev/null || [ -x "$apodex_folder/bin/apodex" ] ||
    fail "$apodex_folder is incomplete. Delete it, and start apodex again."
) </dev/null

[ -x "$apodex_folder/bin/apodex" ] || unpack || exit
exec "$apodex_folder/bin/apodex" "$@"
