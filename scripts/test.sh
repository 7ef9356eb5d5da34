#!/usr/bin/env bash
# test.sh [STAGE...]: runs tests on what `make test` has built. The stages are lint, unit, e2e and
# sanitized, which are the default, and soak, guest and fuzz, which only builds the fuzzers.
set -euo pipefail
shopt -s extglob
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# A line a test: "passed", "failed" or "skipped", then its name.
results=$scratch/results
# What failed tests said, to be repeated where the output ends.
reasons=$scratch/reasons
touch "$results" "$reasons"

note() {
	tee -a "$results"
}

lint() {
	local linter
	for linter in $(scripts/lint.sh --list); do
		if chrt --idle 0 scripts/lint.sh "$linter" >&2; then
			echo "passed $linter"
		else
			echo "failed $linter"
		fi
	done | note
}

# unit_tests BUILD
unit_tests() {
	local name log=$scratch/log
	find tests em -name '*_test.c' -printf '%f\n' | sort | while read -r name; do
		name=$1/tests/${name%.c}
		if ! env -C "$(mktemp -dp "$scratch")" "$PWD/$name" </dev/null >"$log" 2>&1; then
			cat "$log" >&2
			grep -E '^\[ *(ERROR|LINE) |^SUMMARY' "$log" | cut -c -300 >>"$reasons" || true
			echo "failed $name"
		fi
		sed -n -e "s,^\[ *OK \],passed $name:,p" -e "s,^\[ *SKIPPED \],skipped $name:,p" \
			-e '/test(s) run/q' "$log"
	done | note
}

# e2e_tests BUILD FILE...
e2e_tests() {
	local log=$scratch/log
	# One more file than CPUs at a time, since many tests mostly wait.
	PINSPECT=$PWD/$1/bin/pinspect node --test --test-concurrency=$(($(nproc) + 1)) \
		--test-reporter=./scripts/test-reporter.js "${@:2}" | tee "$log" ||
		grep -q '^failed ' "$log" || echo "failed node --test" | note
	grep -E '^(passed|failed|skipped) ' "$log" >>"$results" || true
	grep -A 2 '^failed ' "$log" | cut -c -300 >>"$reasons" || true
}

# The linters, and the builds that later stages need. They take only CPUs that are idle.
prepare() {
	local stage
	for stage; do
		case $stage in
		lint) lint ;;
		sanitized | guest | fuzz) chrt --idle 0 make "$stage-build" || echo "failed $stage build" | note ;;
		esac
	done
}

e2e() {
	# Alone, because samples taken on kernel ticks are skewed on a CPU that is shared by turns.
	e2e_tests build tests/e2e/record/truth.test.js
	# Alone, because it compares two of the kernel's clocks to 2 ms.
	e2e_tests build tests/e2e/measure/ptt.test.js
	# Alone, because other load would be a problem of the programs too.
	e2e_tests build tests/e2e/read/explain.test.js
	e2e_tests build tests/e2e/*/!(truth|ptt|explain).test.js
}

sanitized() {
	# No test expects this status, so a finding cannot pass for a refusal.
	export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
	unit_tests build/sanitized
	# Those that reach most of the command's code in little time.
	e2e_tests build/sanitized tests/e2e/*/@(reading|filters|several_files|imports|diff|annotate|usage|java_frames|native_frames|processes|faults|swtrace|ptt).test.js
}

(($#)) || set -- lint unit e2e sanitized
prepare "$@" >"$scratch/prepared" 2>&1 &
preparing=$!

await_prepared() {
	[[ $preparing ]] || return 0
	wait "$preparing" || echo "failed preparing" | note
	preparing=
	cat "$scratch/prepared"
}

for stage; do
	[[ $stage != @(lint|fuzz) ]] || continue
	[[ $stage == @(unit|e2e) ]] || await_prepared
	echo "== $stage, at $SECONDS s"
	case $stage in
	unit) unit_tests build ;;
	e2e) e2e ;;
	sanitized) (sanitized) ;;
	soak) e2e_tests build tests/e2e/soak/soak.js ;;
	guest) e2e_tests build tests/guest/*.test.js ;;
	*) echo "test.sh: there is no stage named $stage" >&2 && exit 2 ;;
	esac
done

await_prepared

count() {
	grep -c "^$1 " "$results" || true
}

echo "== summary, at $SECONDS s"
cat "$reasons"
grep -v '^passed ' "$results" || true
echo "$(count passed) passed, $(count failed) failed, $(count skipped) skipped"
(($(count failed) == 0))
