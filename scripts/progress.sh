#!/usr/bin/env bash
# progress.sh LABEL COMMAND...: runs a build with one line of progress. Its output is shown only if
# it fails.
set -euo pipefail
log=$(mktemp)
trap 'rm -f "$log"' EXIT

printf '%s...' "$1"
if ! NINJA_STATUS='[%p] ' "${@:2}" 2>&1 | tee "$log" | while read -r line; do
	if [[ -t 1 && $line =~ ^\[\ *([0-9]+%) ]]; then
		printf '\r%s... %s\033[K' "$1" "${BASH_REMATCH[1]}"
	fi
done; then
	echo
	cat "$log" >&2
	exit 1
fi
echo ' done'
