# A thin front for CMake and scripts/. docs/internals/development.md describes each target.
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,TARGET,CMAKE OPTIONS)
build = CMAKE_GENERATOR=Ninja cmake -S . -B $(1) --log-level=WARNING $(3) >/dev/null && \
	cmake --build $(1) --parallel $(JOBS) --target $(2)

.PHONY: all install uninstall package test test-build sanitized-build guest-build test-guest lint format
.PHONY: demo fuzz soak bench clean
.NOTPARALLEL:

all:
	@scripts/packages.sh build
	@$(call build,build,product)

# Under sudo the user builds, so that no file in the checkout becomes root's.
as_user = $(shell [ "$$(id -u)" = 0 ] && [ "$$(stat -c %u .)" = "$${SUDO_UID:-none}" ] && echo "sudo -u $$SUDO_USER")

install:
	@$(as_user) $(MAKE) all
	@packaging/install.sh "$(PREFIX)"

uninstall:
	@packaging/install.sh --remove "$(PREFIX)"

package: all
	@scripts/packages.sh package
	@cpack --config build/CPackConfig.cmake

test-build: node_modules
	@scripts/packages.sh build package java workloads test
	@$(call build,build,all,-DPI_TEST_PROGRAMS=ON)

test: test-build
	@scripts/test.sh $(STAGES)

test-guest: test-build
	@scripts/test.sh guest

# scripts/test.sh makes these two while other tests run.
sanitized-build:
	@$(call build,build/sanitized,all,-DPI_SANITIZE=ON)

guest-build:
	@scripts/packages.sh guest
	@tests/guest/fetch.sh build/arm64
	@$(call build,build/aarch64,guest,-DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake)

lint: test-build
	@scripts/lint.sh

format: node_modules
	@scripts/lint.sh --fix

demo:
	@scripts/packages.sh build java
	@scripts/progress.sh Building $(MAKE) all
	@scripts/demo.sh

fuzz: test-build
	@scripts/packages.sh fuzz
	@$(call build,build/fuzz,fuzzers,-DPI_FUZZ=ON -DCMAKE_C_COMPILER=clang)
	@scripts/fuzz.sh $(FUZZ)

soak: test-build
	@scripts/test.sh soak

bench: test-build
	@scripts/packages.sh bench
	@node bench/run.js $(BENCH)

clean:
	rm -rf build

node_modules: package-lock.json
	@scripts/packages.sh test
	npm ci --no-audit --no-fund
	@touch $@
