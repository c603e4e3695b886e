#!/usr/bin/env bash
# Installs a kit in a fresh Debian root, with no Python, git or network and as an ordinary user, and puts its model
# to work there under a system-call trace. It needs root, debootstrap and strace, and keeps FOLDER for a look.
set -euo pipefail
usage="Usage: scripts/prove-air-gap.sh KIT FOLDER"
kit=$(realpath "${1:?$usage}") folder=$(realpath -m "${2:?$usage}")
root=$folder/root home=$folder/root/home/user

# shellcheck source=/dev/null
[ -d "$root" ] || debootstrap --variant=minbase "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$root"
[ ! -e "$home" ] || { echo "$root has been used. Give another folder." >&2; exit 2; }
chroot "$root" useradd --create-home --uid 1000 user
mkdir -p "$root/media/stick" "$root/old"

cat >"$home/proof.sh" <<'END'
for program in python3 python git bwrap cc; do if command -v $program; then exit 1; fi; done
set -eux
sh /media/stick/probe.sh
bash /media/stick/install.sh --offline /media/stick --no-demo
PATH=$PATH:~/.local/bin
python=~/.local/share/apodex-cli/analysis/jail/bin/analysis-python
export APODEX_CLI_TIMEOUT=300
apodex doctor

mkdir ~/project && cd ~/project && cp /media/stick/scripts/example/*.py . && chmod u+w ./*
apodex -p --yes --check "analysis-python -m unittest -q" "Fix the bug that makes the test fail."
$python -m unittest -q
apodex revert --yes
cmp basket.py /media/stick/scripts/example/basket.py
apodex -p --yes --continue "I reverted that. Fix the bug again."
$python -m unittest -q

mkdir ~/sales && cd ~/sales
$python -c 'import pandas as pd
pd.DataFrame({"region": ["North", "South", "West", "North"], "revenue": [120, 80, 45, 30]}).to_excel("sales.xlsx", index=False)'
apodex -p --yes --outputs ~/charts --require /outputs/chart.png \
  "Draw a bar chart of the total revenue of each region in sales.xlsx, and save it as /outputs/chart.png."
$python -c 'import sys, PIL.Image; PIL.Image.open(sys.argv[1]).load()' ~/charts/chart.png
END

# pivot_root and not chroot, under which the kernel allows no user namespace.
# shellcheck disable=SC2016
strace --follow-forks --seccomp-bpf --trace=%network,execve --output="$folder/trace" \
  unshare --mount --net --pid --fork sh -ec '
    mount --bind "$1" "$1" && cd "$1"
    mount --bind -o ro,noexec "$2" media/stick
    mount -t proc proc proc && mount -t sysfs sysfs sys && mount --rbind /dev dev
    pivot_root . old && cd / && umount -l /old
    exec setpriv --reuid=1000 --regid=1000 --clear-groups env -i HOME=/home/user PATH=/usr/bin:/bin bash /home/user/proof.sh
  ' sh "$root" "$kit"

# bubblewrap gives each jail's own loopback its address through netlink, which is no connection.
if grep -E '^[0-9]+ +(socket|connect|bind|sendto|sendmm?sg)\(.*AF_(INET|PACKET)' "$folder/trace" | grep -v nlmsg_len; then
  echo "The calls above used the network." >&2
  exit 1
fi
echo "Proved. $(grep -c 'execve(' "$folder/trace") programs were started, and none opened a network socket."
echo "The chart is $home/charts/chart.png"
