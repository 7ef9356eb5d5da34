#!/usr/bin/env bash
# find-jdks.sh [OLDEST]: prints "VERSION HOME" for each JDK from that version on, oldest first. The
# default is 17, which the build needs; the tests ask for 8. It looks at JAVA_HOME, PATH,
# /usr/lib/jvm, the homes in EXTRA_JDKS, /opt and what .ci/run has cached; ONLY_JDKS replaces all of
# those. Both are lists with colons. Of several homes with the same release, the first counts.
set -euo pipefail
oldest=${1:-17}

candidates() {
	if [[ -n ${ONLY_JDKS:-} ]]; then
		tr : '\n' <<<"$ONLY_JDKS"
		return
	fi
	echo "${JAVA_HOME:-}"
	type -ap javac | xargs -rd '\n' realpath | sed 's,/bin/javac$,,' || true
	printf '%s\n' /usr/lib/jvm/*
	tr : '\n' <<<"${EXTRA_JDKS:-}"
	printf '%s\n' /opt/*jdk* "${XDG_CACHE_HOME:-$HOME/.cache}"/pinspect-jdk*
}

declare -A seen
candidates | while read -r home; do
	# A conda prefix has the JDK below it, except for JDK 8.
	[[ ! -x $home/lib/jvm/bin/javac ]] || home=$home/lib/jvm
	[[ -n $home && -x $home/bin/javac ]] || continue
	# Not every JDK has a `release` file. The launcher answers this without starting a JVM.
	release=$("$home/bin/java" -fullversion 2>&1 | sed -n 's/.* version "\(1\.\)\?\(.*\)"/\2/p') ||
		continue
	version=${release%%[!0-9]*}
	if [[ -n $version && -z ${seen[$release]:-} ]] && ((version >= oldest)); then
		seen[$release]=1
		echo "$version $(realpath "$home")"
	fi
done | sort -ns
