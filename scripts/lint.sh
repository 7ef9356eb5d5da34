#!/usr/bin/env bash
# lint.sh [LINTER...]: runs the linters, all by default. --list names them; --fix reformats.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/node_modules/.bin:$PATH
linters=(clang-format clang-tidy javac eslint tsc shellcheck)

# each REGEX COMMAND...: runs the command on the project's files whose path matches.
each() {
	find . \( -path './build*' -o -name node_modules -o -name .git \) -prune -o \
		-type f -regextype egrep -regex "$1" -print0 | sort -z | xargs -0r "${@:2}"
}

formatted='.*\.(c|h|cpp|java)'

lint() {
	case $1 in
	clang-format) each "$formatted" clang-format --dry-run -Werror ;;
	clang-tidy)
		sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/compile_commands.json | grep -v "\.S$" | sort -u |
			xargs -d '\n' -n 4 -P "$(nproc)" clang-tidy --quiet -p build \
				--extra-arg=-fno-caret-diagnostics
		;;
	javac)
		mkdir -p build/lint-classes
		# Not those in src/, which need the JDK's internals. The build compiles them with -Xlint.
		CLASSPATH=/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar:$(paste -sd: tests/programs/servers/class_path.txt) \
			each '\./([^s]|s[^r]).*\.java' scripts/javac.sh build/lint-classes -Xlint:all -Werror
		;;
	eslint) eslint --max-warnings 0 . ;;
	tsc) [[ ! -d web ]] || tsc ;;
	shellcheck) each '.*\.sh|\./\.ci/run|\./packaging/debian/(postinst|prerm)' shellcheck ;;
	*) echo "lint.sh: there is no linter named $1" >&2 && return 2 ;;
	esac
}

case ${1:-} in
--list) printf '%s\n' "${linters[@]}" ;;
--fix)
	each "$formatted" clang-format -i
	eslint --fix .
	;;
*)
	(($#)) || set -- "${linters[@]}"
	status=0
	for linter; do
		lint "$linter" || status=1
	done
	exit $status
	;;
esac
