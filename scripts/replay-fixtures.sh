#!/usr/bin/env bash
# Remakes tests/fixtures/replay/ with each JDK of this x86-64 machine, and in the aarch64 guest. Run
# `make test-build guest-build` first. That is needed when the unwinder reads memory that it did
# not read before.
set -euo pipefail
cd "$(dirname "$0")/.."

classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT

# Two methods stay interpreted and some are not inlined, so that each tier calls each other one.
options=(-Xshare:off -XX:+UseSerialGC -XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints
	-XX:CompileCommand=quiet -XX:Tier4InvocationThreshold=200000 -XX:Tier4MinInvocationThreshold=200000)
for rule in exclude:interpreted exclude:callback dontinline:recurse dontinline:copy; do
	options+=("-XX:CompileCommand=${rule%:*},Replayed.${rule#*:}")
done

scripts/find-jdks.sh 8 | while read -r version home; do
	"$home/bin/javac" -d "$classes" tests/programs/Replayed.java
	# An empty environment keeps this machine's out of the fixture.
	env -i build/programs/capture_replay "tests/fixtures/replay/jdk$version.gz" \
		"$home/bin/java" "${options[@]}" -cp "$classes" Replayed </dev/null
done
node tests/guest/capture_replay.js tests/fixtures/replay/aarch64-jdk17.gz "${options[@]}"

# A capture may by chance have too few samples of one tier. Then run this script again.
build/tests/replay_x86_64_test
build/tests/replay_aarch64_test
