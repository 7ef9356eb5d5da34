# A thin front for CMake and scripts/. docs/internals/development.md describes each target.
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,TARGET,CMAKE OPTIONS)
build = CMAKE_GENERATOR=Ninja cmake -S . -B $(1) --log-level=WARNING $(3) >/dev/null && \
	cmake --build $(1) --parallel $(JOBS) --target $(2)

.PHONY: all install uninstall package package-aarch64 test test-build sanitized-build guest-build
.PHONY: fuzz-build test-guest lint format demo fuzz soak bench clean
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
	@$(if $(can_cross),$(MAKE) package-aarch64)

# The libraries for that CPU are Debian's.
can_cross = $(shell [ "$$(uname -m)" = x86_64 ] && grep -ls '^PRETTY_NAME="Debian GNU/Linux 12' /etc/os-release)
aarch64 = scripts/packages.sh cross && tests/guest/fetch.sh build/arm64 && \
	$(call build,build/aarch64,$(1),-DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake)

package-aarch64: all
	@$(call aarch64,product)
	@cpack --config build/aarch64/CPackConfig.cmake -B build/packages

test-build: node_modules
	@scripts/packages.sh build package java workloads test
	@$(call build,build,all,-DPI_TEST_PROGRAMS=ON)

test: test-build
	@scripts/test.sh $(STAGES)

test-guest: test-build
	@scripts/test.sh guest

# scripts/test.sh makes these three while other tests run.
sanitized-build:
	@$(call build,build/sanitized,all,-DPI_SANITIZE=ON)

guest-build:
	@scripts/packages.sh guest
	@$(call aarch64,guest)

fuzz-build:
	@scripts/packages.sh fuzz
	@$(call build,build/fuzz,fuzzers,-DPI_FUZZ=ON -DCMAKE_C_COMPILER=clang)

lint: test-build
	@scripts/lint.sh

format: node_modules
	@scripts/lint.sh --fix

demo:
	@scripts/packages.sh build java
	@scripts/progress.sh Building $(MAKE) all
	@scripts/demo.sh

fuzz: test-build fuzz-build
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
