#!/usr/bin/env bash
# Prints "VERSION HOME" for each JDK from 17 on, oldest first. It looks at JAVA_HOME, PATH,
# /usr/lib/jvm and the homes in EXTRA_JDKS; ONLY_JDKS replaces all of those. Both are lists with
# colons. Of several homes with the same release, the first counts.
set -euo pipefail

candidates() {
	if [[ -n ${ONLY_JDKS:-} ]]; then
		tr : '\n' <<<"$ONLY_JDKS"
		return
	fi
	echo "${JAVA_HOME:-}"
	type -ap javac | xargs -rd '\n' realpath | sed 's,/bin/javac$,,' || true
	printf '%s\n' /usr/lib/jvm/*
	tr : '\n' <<<"${EXTRA_JDKS:-}"
}

declare -A seen
candidates | while read -r home; do
	[[ -n $home && -x $home/bin/javac && -f $home/release ]] || continue
	release=$(sed -n 's/^JAVA_VERSION="\(.*\)"/\1/p' "$home/release")
	version=${release%%[!0-9]*}
	if ((version >= 17)) && [[ -z ${seen[$release]:-} ]]; then
		seen[$release]=1
		echo "$version $(realpath "$home")"
	fi
done | sort -ns
