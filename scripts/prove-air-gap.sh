#!/usr/bin/env bash
# Installs a kit in a fresh Debian root, with no Python, git or network and as an ordinary user, and puts its model
# to work there under a system-call trace. It needs root, debootstrap and strace, and keeps FOLDER for a look.
# The model repairs a copy of PROJECT, in which the command CHECK fails. The default is the kit's example.
set -euo pipefail
usage="Usage: scripts/prove-air-gap.sh KIT FOLDER [PROJECT CHECK]"
[ $# = 2 ] || [ $# = 4 ] || { echo "$usage" >&2; exit 2; }
kit=$(realpath "${1:?$usage}") folder=$(realpath -m "${2:?$usage}")
project=${3:-$kit/scripts/example} check=${4:-analysis-python -m unittest -q}
root=$folder/root home=$folder/root/home/user

# shellcheck source=/dev/null
[ -d "$root" ] || debootstrap --variant=minbase "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$root"
[ ! -e "$home" ] || { echo "$root has been used. Give another folder." >&2; exit 2; }
chroot "$root" useradd --create-home --uid 1000 user
mkdir -p "$root/media/stick" "$root/old"
cp -r --no-preserve=mode "$project" "$home/original"
chown -R 1000:1000 "$home/original"

cat >"$home/proof.sh" <<'END'
for program in python3 python git bwrap cc; do if command -v $program; then exit 1; fi; done
set -eux
sh /media/stick/probe.sh
bash /media/stick/install.sh --offline /media/stick --no-demo
PATH=$PATH:~/.local/bin check=$1
analysis=~/.local/share/apodex-cli/analysis/jail/bin
python=$analysis/analysis-python
passes() { PATH=$PATH:$analysis sh -c "$check"; }
export APODEX_CLI_TIMEOUT=300
apodex doctor

cd ~/original
if passes; then exit 1; fi
cp -a ~/original ~/project && cd ~/project
apodex -p --yes --check "$check" "Fix the bug that makes the test fail."
passes
apodex revert --yes
diff -r --exclude=__pycache__ --exclude=.pytest_cache ~/original .
apodex -p --yes --continue "I reverted that. Fix the bug again."
passes

mkdir ~/sales && cd ~/sales
$python -c 'import pandas as pd
pd.DataFrame({"region": ["North", "South", "West", "North"], "revenue": [120, 80, 45, 30]}).to_excel("sales.xlsx", index=False)'
apodex -p --yes --input sales.xlsx "How much revenue did the North bring in?" | tee ~/answer
grep -w 150 ~/answer
apodex -p --yes --outputs ~/charts --require /outputs/chart.png \
  "Draw a bar chart of the total revenue of each region in sales.xlsx, and save it as /outputs/chart.png."
$python -c 'import sys, PIL.Image; PIL.Image.open(sys.argv[1]).load()' ~/charts/chart.png

mkdir ~/scans && cd ~/scans
$python -c 'from PIL import Image, ImageDraw
page = Image.new("L", (1240, 1754), 245)
text = "Delivery note\n\nThe pump was delivered to the north gate.\nIts serial number is 73416.\nIt weighs 82 kg."
ImageDraw.Draw(page).text((120, 160), text, fill=20, font_size=34, spacing=18)
page.rotate(1, fillcolor=245).save("note.pdf", resolution=150)'
apodex -p --yes --input note.pdf "What is the pump's serial number?" | tee ~/answer
grep -w 73416 ~/answer
END

# pivot_root and not chroot, under which the kernel allows no user namespace.
# shellcheck disable=SC2016
strace --follow-forks --seccomp-bpf --trace=%network,execve --output="$folder/trace" \
  unshare --mount --net --pid --fork sh -ec '
    mount --bind "$1" "$1" && cd "$1"
    mount --bind -o ro,noexec "$2" media/stick
    mount -t proc proc proc && mount -t sysfs sysfs sys && mount --rbind /dev dev
    pivot_root . old && cd / && umount -l /old
    exec setpriv --reuid=1000 --regid=1000 --clear-groups env -i HOME=/home/user PATH=/usr/bin:/bin bash /home/user/proof.sh "$3"
  ' sh "$root" "$kit" "$check"

# bubblewrap gives each jail's own loopback its address through netlink, which is no connection.
if grep -E '^[0-9]+ +(socket|connect|bind|sendto|sendmm?sg)\(.*AF_(INET|PACKET)' "$folder/trace" | grep -v nlmsg_len; then
  echo "The calls above used the network." >&2
  exit 1
fi
echo "Proved. $(grep -c 'execve(' "$folder/trace") programs were started, and none opened a network socket."
echo "The chart is $home/charts/chart.png"
