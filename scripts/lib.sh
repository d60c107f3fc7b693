# shellcheck shell=bash
# What the other scripts share. They source it from the project's root.

# Debian's names. Node.js and Rust are looked for on the PATH instead, since many have them from elsewhere.
BUILD_PACKAGES=(
  build-essential pkg-config cmake nasm libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev
  libclang-dev libpipewire-0.3-dev libxkbcommon-dev
)
RUN_PACKAGES=(
  gstreamer1.0-plugins-good gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly gstreamer1.0-libav
  xvfb openbox xterm at-spi2-core dbus-daemon x11-xkb-utils fonts-dejavu-core libxkbcommon-x11-0 libxcursor1 libxi6 libx11-xcb1
  bubblewrap e2fsprogs fuse2fs iproute2 slirp4netns
)
# The desktops that the tests and benchmarks run on, besides Xvfb.
# shellcheck disable=SC2034
DESKTOP_PACKAGES=(
  x11-xserver-utils xserver-xorg-core xserver-xorg-video-dummy
  dbus libegl-mesa0 libgl1-mesa-dri mutter pipewire wireplumber sway xdg-desktop-portal xdg-desktop-portal-gnome
)

say() { printf '%s\n' "$*" >&2; }

step() { printf '\n== %s\n' "$*"; }

fail() {
  say "error: $*"
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "run this as root, then try again: $*"
  fi
}

# Installs those of the packages that are missing. Without apt, it names them.
install_packages() {
  local missing=() package
  if ! command -v apt-get >/dev/null; then
    say "There is no apt here. If a step below fails, install your system's equivalents of: $*"
    return
  fi
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  as_root "${apt[@]}" update >&2 || say "Some package lists could not be updated; going on with the rest."
  as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Unpacks packages into the folder $1, without installing them.
unpack_into() {
  local tools=$1 folder file
  shift
  folder=$(mktemp -d)
  (cd "$folder" && { apt-get -qq download "$@" 2>/dev/null || { as_root apt-get -qq update && apt-get -qq download "$@"; }; })
  mkdir -p "$tools"
  for file in "$folder"/*.deb; do dpkg-deb -x "$file" "$tools"; done
  rm -r "$folder"
}

# Unpacks a server's package under the target folder, if it has no program there yet. Installing it would start it.
unpack_package() {
  local tools
  tools=$(target_dir)/tools
  [ -x "$tools/usr/sbin/$1" ] || [ -x "$tools/usr/bin/$1" ] || ! command -v apt-get >/dev/null || unpack_into "$tools" "$1"
}

# Debian keeps the server's programs off the PATH. The tests start a server of their own.
need_postgres() {
  command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_packages postgresql
}

# Installs conda-forge's package $2 under the target folder, unless its program $1 is found.
install_from_conda() {
  local tools verb=create
  tools=$(target_dir)/tools/conda
  PATH=$PATH:$tools/bin
  command -v "$1" >/dev/null && return
  command -v micromamba >/dev/null || fail "install $1, or micromamba to fetch it from conda-forge"
  [ ! -d "$tools" ] || verb=install
  micromamba "$verb" -y -q -p "$tools" -c conda-forge "${2:-$1}"
}

# Unpacks QEMU and the kernel of the package $1. Installing them would change how this machine boots, or its own QEMU.
unpack_machine() {
  local tools
  tools=$(target_dir)/tools/$1
  [ ! -e "$tools/ready" ] || return 0
  # shellcheck disable=SC2046
  unpack_into "$tools" busybox-static seabios qemu-system-x86 qemu-system-common qemu-system-data \
    $(apt-cache depends "$1" | sed -n 's/.*Depends: \(linux-image-.*\)/\1/p') \
    $(apt-get -s --no-install-recommends install qemu-system-x86 | sed -n 's/^Inst \(lib[^ ]*\).*/\1/p')
  touch "$tools/ready"
}

# Boots that kernel with no network, for at most $2 seconds and with further flags for QEMU, and prints its console.
boot() {
  local tools
  tools=$(target_dir)/tools/$1
  # Without room for a second CPU, QEMU 7.2 drops the guest's memory barriers, and its NVMe disk can miss a request and hang.
  LD_LIBRARY_PATH=$tools/usr/lib/x86_64-linux-gnu:$tools/lib/x86_64-linux-gnu QEMU_MODULE_DIR=$tools/usr/lib/x86_64-linux-gnu/qemu \
    timeout "$2" "$tools/usr/bin/qemu-system-x86_64" -L "$tools/usr/share/qemu" -L "$tools/usr/share/seabios" -accel tcg \
    -smp 1,maxcpus=2 -nodefaults -display none -no-reboot -serial "file:$tools/console" \
    -kernel "$tools"/boot/vmlinuz-* "${@:3}" || true
  cat "$tools/console"
}

# Whether version $1 is at least $2.
is_at_least() { [ "$(printf '%s\n' "$1" "$2" | sort -V | head -n 1)" = "$2" ]; }

need_rust() {
  local least
  least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  has_rust() { command -v cargo >/dev/null && is_at_least "$(rustc --version | cut -d ' ' -f 2)" "$least"; }
  [ ! -d "$HOME/.cargo/bin" ] || has_rust || PATH=$HOME/.cargo/bin:$PATH
  has_rust && return
  # Debian keeps a recent Rust under these names, beside its old one.
  if ! command -v rustc >/dev/null && command -v apt-get >/dev/null; then
    local offered
    offered=$(apt-cache policy rustc-web 2>/dev/null | sed -n 's/^ *Candidate: \([0-9]\)/\1/p')
    if is_at_least "${offered:-0}" "$least"; then install_packages rustc-web cargo-web; fi
  fi
  has_rust || fail "framewire needs Rust $least or later. Install it from https://rustup.rs, or run: rustup update"
}

# Everything that building and running take, and the further packages given.
prepare() {
  local node=()
  command -v npm >/dev/null || node=(nodejs npm)
  install_packages ca-certificates "${BUILD_PACKAGES[@]}" "${RUN_PACKAGES[@]}" "${node[@]}" "$@"
  need_rust
}

# Where cargo puts what it builds.
target_dir() { cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'; }
