#!/usr/bin/env bash
# Profiles Rhino, a JavaScript engine written in Java, and shows the result.
set -euo pipefail
cd "$(dirname "$0")/.."
read -r _ jdk < <(scripts/find-jdks.sh)
out=build/demo
mkdir -p $out

show() {
	printf '\n$ %s\n' "$*" >&2
	"$@"
}

show build/bin/pinspect record -o $out/rhino.data -e auto -i 1ms -- "$jdk/bin/java" \
	-cp /usr/share/java/js.jar org.mozilla.javascript.tools.shell.Main -opt 9 \
	tests/workloads/inputs/rhino.js
show build/bin/pinspect report $out/rhino.data | sed -n 1,30p
show build/bin/pinspect explain $out/rhino.data
show build/bin/pinspect export -f html -o $out/rhino.html $out/rhino.data
printf '\nOpen the flame graph in a browser: file://%s\n' "$PWD/$out/rhino.html"
