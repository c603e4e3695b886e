# shellcheck shell=bash
# Sourced by install.sh and the development scripts: installs the programs that are missing.
# It has to run in macOS's bash 3.2, where an empty array counts as unset.

export PATH="$PATH:$HOME/.local/bin"

have() { command -v "$1" >/dev/null; }

# Usage: package_of MANAGER NEED. A need is a program, a header, or one of the two below that start with a colon.
package_of() {
  case $1/$2 in
    */bwrap) echo bubblewrap ;;
    */objdump) echo binutils ;;
    */qemu-x86_64) echo qemu-user ;;
    */mformat) echo mtools ;;
    */mkfs.exfat) echo exfatprogs ;;
    */mount.exfat-fuse) echo exfat-fuse ;;
    */lowntfs-3g) echo ntfs-3g ;;
    */:certificates) echo ca-certificates ;;
    */spirv.hpp) case $1 in dnf) echo spirv-headers-devel ;; *) echo spirv-headers ;; esac ;;
    apt-get/c++) echo g++ ;;
    apt-get/:venv) echo python3-venv ;;
    apt-get/python3-config) echo python3-dev ;;
    apt-get/newuidmap) echo uidmap ;;
    apt-get/vulkan.h) echo libvulkan-dev ;;
    dnf/c++) echo gcc-c++ ;;
    dnf/shellcheck) echo ShellCheck ;;
    dnf/python3-config) echo python3-devel ;;
    dnf/newuidmap) echo shadow-utils ;;
    dnf/vulkan.h) echo vulkan-loader-devel ;;
    dnf/:venv | apt-get/*python3 | dnf/*python3) echo python3 ;;
    pacman/c++) echo gcc ;;
    pacman/:venv | pacman/*python3*) echo python ;;
    pacman/newuidmap) echo shadow ;;
    pacman/glslc) echo shaderc ;;
    pacman/vulkan.h) echo vulkan-headers vulkan-icd-loader ;;
    *) echo "$2" ;;
  esac
}

# Usage: ensure_packages NEED...
ensure_packages() {
  local manager need missing="" command
  for manager in apt-get dnf pacman ""; do ! have "$manager" || break; done
  for need in "$@"; do
    case $need in
      vulkan.h) [ -e /usr/include/vulkan/vulkan.h ] ;;
      spirv.hpp) [ -e /usr/include/spirv/unified1/spirv.hpp ] ;;
      *) have "$need" ;;
    esac || missing="$missing $(package_of "$manager" "$need")"
  done
  [ -n "$missing" ] || return 0
  case $manager in
    apt-get) command="apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends" ;;
    dnf) command="dnf install -y" ;;
    pacman) command="pacman -S --needed --noconfirm" ;;
    *) echo "Install these with your package manager, then run this again:$missing" >&2; exit 1 ;;
  esac
  echo "As root, this will run: $command$missing" >&2
  if [ "$(id -u)" = 0 ]; then
    sh -c "$command$missing" >&2
  elif have sudo; then
    sudo sh -c "$command$missing" >&2
  else
    echo "There is no sudo. Ask an administrator to run that, then run this again." >&2
    exit 1
  fi
}

ensure_mac_tools() {
  xcode-select -p >/dev/null 2>&1 ||
    { echo "Install Apple's compiler and git, then run this again: xcode-select --install" >&2; exit 1; }
  docker info >/dev/null 2>&1 || podman info >/dev/null 2>&1 ||
    { echo "On a Mac the jail is a container. Install and start Docker or Podman, then run this again." >&2; exit 1; }
}

ensure_system() {
  if [ "$(uname -s)" = Darwin ]; then
    ensure_mac_tools
  else
    local wanted=(bwrap git c++ make python3)
    uv --version >/dev/null 2>&1 || python3 -c 'import ensurepip' 2>/dev/null || wanted+=(:venv :certificates)
    ensure_packages "${wanted[@]}"
  fi
  if ! uv --version >/dev/null 2>&1; then
    local home=${XDG_DATA_HOME:-$HOME/.local/share}/apodex-cli/uv
    echo "Installing uv into $home" >&2
    python3 -m venv --clear "$home"
    "$home/bin/pip" install --quiet uv
    mkdir -p "$HOME/.local/bin"
    ln -sf "$home/bin/uv" "$HOME/.local/bin/uv"
    export PATH="$HOME/.local/bin:$PATH"
  fi
}
