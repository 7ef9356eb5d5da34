#!/usr/bin/env bash
# Makes the large inputs of the real workloads, once, and prints the folder that holds them.
set -euo pipefail
export LC_ALL=C
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pinspect-inputs-1

# The sources of JDK 17. Debian's package is unpacked, since installing it would upgrade the JDK.
fetch_sources() {
	local version home
	read -r version home < <("$scripts/find-jdks.sh")
	if ((version == 17)) && [[ -f $home/lib/src.zip ]]; then
		cp "$home/lib/src.zip" .
	elif apt-get download -qq openjdk-17-source; then
		dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards '*/lib/src.zip' >src.zip
		rm ./*.deb
	else
		echo "The workloads need lib/src.zip of JDK 17, or else a fresh 'apt-get update'." >&2
		return 1
	fi
}

unpack_sources() {
	unzip -q src.zip -d src 'java.base/*' 'java.xml/com/sun/org/apache/bcel/*' \
		java.xml/jdk/xml/internal/{Utils,SecuritySupport}.java
	rm src.zip
	# Moved out of the JDK's packages, BCEL compiles as plain source on any JDK.
	find src/java.xml -name '*.java' -exec sed -i \
		's/com\.sun\.org\.apache\.bcel\.internal/bcel/g; s/jdk\.xml\.internal/bcel.support/g' {} +
}

print_orders() {
	awk 'BEGIN {
		print "<orders>"
		for (i = 1; i <= 50000; i++) {
			printf "<order id=\"%d\" customer=\"c%d\">", i, i * 7919 % 1500
			for (j = 0; j <= i % 5; j++)
				printf "<line sku=\"s%d\" qty=\"%d\">part number %d</line>",
					(i + j) * 613 % 997, j + 1, i * 31 % 9973
			print "</order>"
		}
		print "</orders>"
	}'
}

scripts=$(realpath "$(dirname "$0")/../../scripts")
mkdir -p "$cache"
exec 9<"$cache"
flock 9
if [[ ! -f $cache/ready ]]; then
	cd "$cache"
	rm -rf ./*
	fetch_sources >&2
	unpack_sources
	print_orders >orders.xml
	touch ready
fi
echo "$cache"
