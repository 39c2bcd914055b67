#!/usr/bin/env bash
# As root: runs a program in a throw-away copy of this machine's root file system, with the checkout
# read-only and a network of loopback alone. Its changes are in memory, and go with its last process.
set -euo pipefail
((EUID == 0)) || { echo "$0 needs root, to mount an overlay" >&2; exit 1; }

if [[ -z ${OVERLAY_DIR:-} ]]; then
  OVERLAY_DIR=$(mktemp -d)
  export OVERLAY_DIR
  trap 'rmdir "$OVERLAY_DIR"' EXIT
  unshare --mount --net --pid --fork --kill-child "$0" "$@"
  exit
fi

checkout=$(cd "$(dirname "$0")/.." && pwd)
root=$OVERLAY_DIR/root
mount -t tmpfs -o size=1g tmpfs "$OVERLAY_DIR"
mkdir "$root" "$OVERLAY_DIR"/{upper,work}
mount -t overlay -o "lowerdir=/,upperdir=$OVERLAY_DIR/upper,workdir=$OVERLAY_DIR/work" overlay "$root"
mount -t proc proc "$root/proc"
# An empty /run hides the machine's own systemd, if it has one.
for dir in run tmp dev; do
  mount -t tmpfs -o size=512m tmpfs "$root/$dir"
done
for device in null zero random urandom; do
  touch "$root/dev/$device"
  mount --bind "/dev/$device" "$root/dev/$device"
done
mkdir -p "$root$checkout"
mount --bind -o ro "$checkout" "$root$checkout"
cp "$1" "$root/run/program"
touch "$root/run/in-overlay"
ip link set lo up
exec chroot "$root" env -u TMPDIR -u OVERLAY_DIR -C "$PWD" /run/program "${@:2}"
