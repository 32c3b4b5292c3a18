# shellcheck shell=bash
# Debian's packages for any architecture, fetched into $folder without installing them.

# apt_for ARCHITECTURE get|cache ARGUMENT...: as on a machine of that kind with nothing installed.
apt_for() {
  local state=${folder:?}/apt/$1
  mkdir -p "$state"/{lists,archives}/partial
  touch "$state/status"
  "apt-$2" -q -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State=$state" -o "Dir::Cache=$state" \
    -o "Dir::State::status=$state/status" -o Dir::Cache::pkgcache= -o "APT::Sandbox::User=$(id -un)" "${@:3}"
}

# unpack ARCHITECTURE FOLDER PACKAGE...: without what they depend on. FOLDER/packages lists their versions.
unpack() (
  mkdir -p "$2"
  cd "$2" || exit
  apt_for "$1" get download "${@:3}" >/dev/null
  for package in ./*.deb; do
    dpkg-deb --extract "$package" .
    dpkg-deb --show "$package" >>packages
    rm "$package"
  done
)

# arm_rule FOLDER: for binfmt_misc, with which the qemu-user-static unpacked there runs Arm programs.
arm_rule() {
  local arm_elf='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
  local mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
  echo ":arm:M::$arm_elf:$mask:$1/usr/bin/qemu-aarch64-static:F"
}
