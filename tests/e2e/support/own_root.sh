#!/usr/bin/env bash
# own_root.sh SHARED JDK COMMAND...: runs the command in a throwaway copy of this system, in which
# the checkout is empty. Only what it writes to the folder SHARED lasts. Needs root.
set -euo pipefail
[[ $$ == 1 ]] || exec unshare --mount --pid --fork --kill-child "$0" "$@"
checkout=$(realpath "$(dirname "$0")/../../..")
shared=$1 jdk=$2

layers=$(mktemp -dp "$shared")
root=$layers/root
mount -t tmpfs layers "$layers"
mkdir "$layers"/{changes,work,root}
mount -t overlay -o "lowerdir=/,upperdir=$layers/changes,workdir=$layers/work" root "$root"
mount -t proc proc "$root/proc"
for folder in /run "$checkout"; do
	mount --mkdir -t tmpfs empty "$root$folder"
done
for folder in /dev /sys "$jdk" "$shared"; do
	mount --mkdir --bind "$folder" "$root$folder"
done
chroot "$root" env -i -C "$shared" "PATH=$jdk/bin:/usr/sbin:/usr/bin" "${@:3}"
