#!/usr/bin/env bash
# fetch.sh LINK: unpacks the packages of packages.txt into the user's cache, and links to that.
set -euo pipefail
list=$(realpath "$(dirname "$0")/packages.txt")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pinspect-arm64-$(sha256sum "$list" | cut -c-12)

fetch() {
	# With a state of its own, apt needs no root, and dpkg never hears of another architecture.
	local apt=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
		-o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$PWD/apt" -o "Dir::Cache=$PWD/apt"
		-o Dir::State::status=/dev/null)
	local group package

	mkdir -p apt/lists/partial
	apt-get "${apt[@]}" update
	while read -r group package; do
		# That name stands for the current kernel, and holds nothing itself.
		if [[ $group == kernel ]]; then
			package=$(apt-cache "${apt[@]}" depends "$package" | sed -n 's/^ *Depends: //p')
		fi
		apt-get "${apt[@]}" download "$package"
		dpkg-deb --extract "$package"_*.deb "$group"
		rm "$package"_*.deb
	done < <(grep '^[a-z]' "$list")
	mv kernel/boot/vmlinuz-* vmlinuz
	rm -r apt kernel
}

if [[ ! -d $cache ]]; then
	if ! command -v apt-get >/dev/null; then
		echo "The arm64 packages of $list need Debian's apt-get." >&2
		exit 1
	fi
	echo "Fetching arm64 packages into $cache" >&2
	mkdir -p "$(dirname "$cache")"
	unfinished=$(mktemp -d "$cache.XXXXXX")
	trap 'rm -rf "$unfinished"' EXIT
	(
		cd "$unfinished"
		fetch
	)
	mv -T "$unfinished" "$cache"
fi
mkdir -p "$(dirname "$1")"
ln -sfn "$cache" "$1"
