#!/bin/sh
# Says whether an apodex kit will work on this machine, and what to ask its administrator for.
# It needs none of the kit's other files, so it can be sent ahead. It changes nothing.

# scripts/kit.sh fills these in. While they are empty, it says what a kit for this machine has to suit.
system='' glibc='' model='' model_mb='' disk_mb='' memory_mb=''

faults=0
ok() { echo "ok     $1"; }
note() { echo "note   $1"; }
fault() { echo "fault  $1"; faults=$((faults + 1)); }
have() { command -v "$1" >/dev/null; }

here=$(uname -sm)
if [ "$here" = "${system:-Linux ${here#* }}" ]; then
  ok "system: $here"
else
  fault "system: $here, and the kit is for ${system:-Linux}. Build it on a machine like this one."
fi

libc=$(getconf GNU_LIBC_VERSION 2>/dev/null)
if printf 'glibc %s\n%s\n' "${glibc:-2}" "$libc" | sort -CV; then
  ok "C library: $libc"
else
  fault "C library: ${libc:-not glibc}, and the kit needs glibc ${glibc:-2}. Build it on a system as old as this one."
fi

lacking=
for program in bash tar gzip sha256sum flock xargs grep sed nice; do have $program || lacking="$lacking $program"; done
if [ -z "$lacking" ]; then ok "basic programs"; else fault "basic programs: ask the administrator to install$lacking."; fi

has_flag() { grep -Eqw "$1" /proc/cpuinfo; }
if has_flag 'avx2|asimddp'; then
  ok "processor"
elif [ "${here#* }" = x86_64 ] && ! has_flag sse4_2; then
  fault "processor: it lacks SSE4.2, which NumPy needs. Use a newer machine."
else
  note "processor: it has neither AVX2 nor ARM's dot product, so the model will be slow."
fi

megabytes() { echo $(($(sed -n "s/^$1: *\([0-9]*\) kB/\1/p" /proc/meminfo) / 1024)); }
total_mb=$(megabytes MemTotal)
limit=$(grep -sx '[0-9]*' "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/memory.max")
[ -z "$limit" ] || [ $((limit / 1048576)) -ge "$total_mb" ] || total_mb=$((limit / 1048576))
if [ "$total_mb" -lt "${memory_mb:-0}" ]; then
  fault "memory: $total_mb MB, and $model needs $memory_mb MB. Build the kit with a smaller --model."
elif [ "$(megabytes MemAvailable)" -lt "${memory_mb:-0}" ]; then
  note "memory: $(megabytes MemAvailable) MB are free, and $model needs $memory_mb MB. Close other programs first."
else
  ok "memory: $total_mb MB"
fi

data=${XDG_DATA_HOME:-$HOME/.local/share}/apodex-cli
[ -d "$data/models/$model" ] || disk_mb=$((${disk_mb:-0} + ${model_mb:-0}))
while [ ! -d "$data" ]; do data=$(dirname "$data"); done
free_mb=$(($(stat -f -c '%a * %S' "$data") / 1048576))
if ! trial=$(mktemp -d "$data/.apodex-probe-XXXXXX" 2>/dev/null); then
  fault "disk: you cannot write in $data. Set XDG_DATA_HOME to a folder of yours."
else
  trap 'rm -rf "$trial"' EXIT
  echo '#!/bin/sh' >"$trial/program" && chmod +x "$trial/program"
  if ! "$trial/program" 2>/dev/null; then
    fault "disk: programs in $data do not run (noexec). Ask the administrator for a folder where they do, and set XDG_DATA_HOME and XDG_BIN_HOME to it."
  elif [ "$free_mb" -lt "${disk_mb:-0}" ]; then
    fault "disk: $free_mb MB are free in $data, and the kit needs $disk_mb MB. Free some, or set XDG_DATA_HOME."
  else
    ok "disk: $free_mb MB are free in $data"
  fi
fi

if ! have git; then
  ok "git: the kit's will be used"
elif printf 'git version 2.31\n%s\n' "$(git --version)" | sort -CV; then
  ok "git: installed"
else
  note "git: $(git --version) is too old for \`apodex commit\`. Ask the administrator for 2.31 or later."
fi

if have bwrap; then
  jail="the system's bubblewrap"
  bwrap --unshare-all --unshare-user --ro-bind / / --proc /proc --dev /dev true 2>/dev/null
else
  jail="the kit's bubblewrap will be used"
  unshare --user --map-root-user --mount --net --pid --fork --mount-proc true 2>/dev/null
fi || jail=
setting() { cat "/proc/sys/$1" 2>/dev/null; }
if [ -n "$jail" ]; then
  ok "jail: $jail"
elif podman info >/dev/null 2>&1 || docker info >/dev/null 2>&1; then
  note "jail: bubblewrap does not run, so a container will be used. If the engine cannot see this machine's programs, build the kit with --image."
elif [ "$(setting kernel/apparmor_restrict_unprivileged_userns)" = 1 ]; then
  fault "jail: AppArmor denies user namespaces. Ask the administrator to run:
  apt-get install bubblewrap apparmor-profiles
  install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
elif [ "$(setting kernel/unprivileged_userns_clone)" = 0 ]; then
  fault "jail: user namespaces are off. Ask the administrator for: sysctl kernel.unprivileged_userns_clone=1"
elif [ "$(setting user/max_user_namespaces)" = 0 ]; then
  fault "jail: user namespaces are off. Ask the administrator for: sysctl user.max_user_namespaces=15000"
else
  fault "jail: you may not make user namespaces here. Ask the administrator to allow them, or for the use of Docker or Podman."
fi

if [ $faults -gt 0 ]; then
  echo "The kit will not work here until each fault is mended."
  exit 1
fi
if [ -n "$system" ]; then echo "The kit will work here."; else echo "A kit built for this system and C library will work here."; fi
