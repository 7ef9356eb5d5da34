#!/usr/bin/env bash
# packages.sh GROUP...: installs what is missing of those groups of packages.txt on Debian 12, and
# lists it elsewhere.
set -euo pipefail
scripts=$(dirname "$0")

is_present() {
	case $1 in
	command) command -v "$2" ;;
	header) echo "#include <$2>" | cc -E - ;;
	library) [[ $(cc -print-file-name="$2") == /* ]] ;;
	path) compgen -G "$2" ;;
	jdk) [[ -n $("$scripts/find-jdks.sh") ]] ;;
	esac >/dev/null 2>&1
}

missing=()
while read -r group package kind name; do
	if [[ " $* " == *" $group "* ]] && ! is_present "$kind" "$name"; then
		missing+=("$package")
	fi
done < <(grep '^[a-z]' "$scripts/packages.txt")
((${#missing[@]})) || exit 0

if ! grep -qs '^PRETTY_NAME="Debian GNU/Linux 12' /etc/os-release; then
	echo "Please install what Debian 12 calls: ${missing[*]}" >&2
	exit 1
fi

echo "Installing ${missing[*]}" >&2
as_root=(env)
((EUID == 0)) || as_root=(sudo)
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null

# Debian starts the servers that it installs. Tests and benchmarks start their own instead.
for pair in clickhouse-server:clickhouse-server lttng-tools:lttng-sessiond \
	postgresql:postgresql redis-server:redis-server nginx:nginx; do
	if [[ " ${missing[*]} " == *" ${pair%:*} "* ]]; then
		"${as_root[@]}" update-rc.d "${pair#*:}" disable
		"${as_root[@]}" service "${pair#*:}" stop >/dev/null || true # it may not have started
	fi
done
