#!/usr/bin/env bash
# manual.sh PINSPECT FOLDER: writes the manual page of pinspect and of each command.
set -euo pipefail
pinspect=$1 folder=$2

mkdir -p "$folder"
"$pinspect" --manual >"$folder/pinspect.1"
"$pinspect" --complete | while IFS=: read -r command _; do
	[[ $command == help ]] || "$pinspect" --manual "$command" >"$folder/pinspect-$command.1"
done
