#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process: runs each of /scripts in a folder of its own, prints those folders as an
# archive, and powers off.
export PATH=/bin:/pinspect/bin:/pinspect/programs:/usr/lib/jvm/java-17-openjdk-arm64/bin
export CLASSPATH=/pinspect/classes
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /work /etc
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
chmod 1777 /tmp
printf '%s\n' root:x:0:0::/:/bin/sh user:x:1000:1000::/tmp:/bin/sh >/etc/passwd
printf '%s\n' root:x:0: user:x:1000: >/etc/group

index=0
while [ -f /scripts/$index ]; do
	mkdir -m 777 /work/$index
	cd /work/$index || exit
	read -r id paranoid scope </scripts/$index.settings
	sysctl -qw "kernel.perf_event_paranoid=$paranoid" "kernel.yama.ptrace_scope=$scope" || poweroff -f
	# Busybox has no su. Given no namespace, this only changes the user.
	nsenter -S "$id" -G "$id" sh -e /scripts/$index </dev/null >stdout 2>stderr
	echo $? >status
	index=$((index + 1))
done

# A message of the kernel would land in the middle of it.
dmesg -n 1
echo "begin archive"
tar cz -C /work . | base64
echo "end archive"
poweroff -f
