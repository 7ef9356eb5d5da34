#!/usr/bin/env bash
# fuzz.sh [NAME...]: runs tests/fuzz/NAME_fuzz.c, all by default, for FUZZ_SECONDS each.
set -euo pipefail
cd "$(dirname "$0")/.."

# seed NAME FOLDER: real inputs, so that the fuzzer starts behind the magic numbers.
seed() {
	case $1 in
	classfile) cp build/programs/classes/*.class "$2" ;;
	elf) cp build/programs/{native_split,libplugin_a.so} "$2" ;;
	collapsed | pprof)
		build/bin/pinspect export -f "$1" -o "$2/seed" tests/fixtures/version1.data
		[[ $1 == collapsed ]] || gunzip <"$2/seed" >"$2/unpacked"
		;;
	jfr) build/bin/pinspect export -o "$2/seed.jfr" tests/fixtures/timeline.data ;;
	perf_data | perf_script)
		perf record -q -N -g -F 200 -o "$2/seed" build/programs/native_split 0.1 >/dev/null
		[[ $1 == perf_data ]] || perf script -i "$2/seed" >"$2/text"
		;;
	hprof) (cd "$2" && "$OLDPWD/build/tests/hprof_test" --write-seeds) ;;
	reader)
		cp tests/fixtures/{version1,timeline,trace,waiting,code,itt}.data "$2"
		build/bin/pinspect record -o "$2/seed.data" -i 1ms -- \
			build/programs/native_split 0.1 >/dev/null
		;;
	esac
}

if (($# == 0)); then
	mapfile -t names < <(basename -s _fuzz.c tests/fuzz/*_fuzz.c)
	set -- "${names[@]}"
fi
for name; do
	corpus=build/fuzz/corpus/$name
	mkdir -p "$corpus"
	seed "$name" "$corpus"
	"build/fuzz/${name}_fuzz" -max_total_time="${FUZZ_SECONDS:-60}" -timeout=10 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix="build/fuzz/$name-" "$corpus"
done
