#!/usr/bin/env bash
# javac.sh FOLDER [OPTION...] FILE.java...: compiles each file into the folder, for the oldest
# release that it runs on. That is 17, unless a comment in it says "Needs JDK N+".
# The files may use the Java API, which is not compiled with them.
set -euo pipefail
folder=$1
shift

options=()
files=() # lines of paths, by release
for argument; do
	if [[ $argument == *.java ]]; then
		release=$(sed -n '/^\/\/.*Needs JDK \([0-9]\+\)+.*/{s//\1/p;q}' "$argument")
		files[${release:-17}]+=$argument$'\n'
	else
		options+=("$argument")
	fi
done

# Oldest first, so that a file can use the classes of older ones.
for release in "${!files[@]}"; do
	mapfile -t sources <<<"${files[release]%$'\n'}"
	jdks=$("$(dirname "$0")/find-jdks.sh" $((release > 17 ? release : 17)))
	read -r _ home <<<"$jdks"
	if [[ -z $home ]]; then
		echo "No JDK here compiles for release $release, so these are left out: ${sources[*]##*/}" >&2
		continue
	fi
	# Newer compilers warn that release 8 is old.
	"$home/bin/javac" --release "$release" -encoding UTF-8 "${options[@]}" -Xlint:-options \
		-sourcepath "$(dirname "$0")/../java" -implicit:none -cp "$folder${CLASSPATH:+:$CLASSPATH}" \
		-d "$folder" "${sources[@]}"
done
