#!/usr/bin/env bash
# install.sh [--remove] PREFIX: installs what is built below $DESTDIR/PREFIX, or removes it. The list
# of files is installed with them, so that any checkout can remove them.
set -euo pipefail
build=$(dirname "$0")/../build
prefix=${*: -1}
prefix=${prefix/#\~\//$HOME/}
if [[ $prefix != /* ]]; then
	echo "PREFIX must be an absolute path, not '$prefix'" >&2
	exit 2
fi
prefix=$(realpath -ms "$prefix")
root=${DESTDIR:-}${prefix%/}
list=$root/share/pinspect/installed-files

require_writable() {
	local folder=$root/
	while [[ ! -e $folder ]]; do folder=$(dirname "$folder"); done
	[[ -w $folder ]] && return
	echo "You may not write to $folder. Use sudo, or another PREFIX such as $HOME/.local" >&2
	exit 1
}

# The command looks for its libraries from where it really is.
require_lib_beside_bin() {
	[[ $(realpath -m "$root/bin/../lib") == "$(realpath -m "$root/lib")" ]] && return
	echo "$root/bin is a link, from where pinspect would not find $root/lib." \
		"Use another PREFIX, and link to its bin/pinspect" >&2
	exit 1
}

remove_files() {
	local file
	while read -r file; do
		rm -f "$root/$file"
	done <"$list"
	rm "$list"
	# Other folders are not ours alone.
	for file in share/doc/pinspect{/docs{/*,},} share/pinspect lib/cmake/pinspect; do
		[[ ! -d $root/$file ]] || rmdir --ignore-fail-on-non-empty "$root/$file"
	done
}

# Nothing is touched until every file is at hand.
install_files() {
	local file
	umask 022
	staging=$(mktemp -d)
	trap 'rm -rf "$staging"' EXIT
	DESTDIR='' cmake --install "$build" --prefix "$staging" >/dev/null
	# Under sudo it is root's, and in the way of the next installation.
	rm "$build/install_manifest.txt"

	[[ ! -f $list ]] || remove_files
	mkdir -p "$(dirname "$list")"
	find "$staging" ! -type d -printf '%P\n' | sort >"$list"
	# One by one, since cp -R stops at a folder that is a link.
	while read -r file; do
		mkdir -p "$root/${file%/*}"
		cp -P --remove-destination "$staging/$file" "$root/$file"
	done <"$list"
}

if [[ $1 != --remove ]]; then
	require_writable
	require_lib_beside_bin
	install_files
	echo "Installed $root/bin/pinspect"
elif [[ -f $list ]]; then
	require_writable
	remove_files
	echo "Removed pinspect from $root/"
else
	echo "make install has put nothing in $root/; give the same PREFIX and DESTDIR" >&2
	exit 1
fi
[[ $root != @(/usr|/usr/local) ]] || ((EUID != 0)) || ldconfig
