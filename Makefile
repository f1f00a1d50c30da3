# docs/testing.md describes these targets.

export PATH := $(PATH):/usr/local/go/bin
export CGO_ENABLED := 0
export GOFLAGS := $(GOFLAGS) -buildvcs=false -trimpath

PACKAGES ?= ./...
BENCH    ?= .
FUZZTIME ?= 30s
ROUNDS   ?= 200
OVERLAYS ?= fuse kernel
PODMANS  ?= podman4
UNITS     = ./internal/... ./policy/... $(patsubst %,./%/...,$(wildcard lazaret-*))
LONG_FILES = $(shell grep -rlx '//go:build long' tests)
LONG_TESTS = $(shell sed -n 's/^func \(Test[A-Za-z0-9]*\).*/\1/p' $(LONG_FILES) | paste -sd'|')
BUILTIN  := lazaret-launch/internal/config/builtin
LINT     := /var/cache/lazaret-lab/lint/bin/golangci-lint

.PHONY: build run test long unit race cover lint bench fuzz faults guest clean help

build: ## Static binaries and runsc in bin/. Needs only Go
	@.ci/setup go
	@$(GO_BUILD) -o bin/ $(MAINS)
	@$(RUNSC_BUILD) bin

# The command reaches the sandbox's shell as typed, untouched by make or by the host's shell.
unexport CMD
run: export SANDBOX_COMMAND := $(value CMD)
run: ## Set up, build and open a sandbox here; CMD='uname -a' runs one command
	@.ci/setup run
	@$(MAKE) --no-print-directory build
	@exec bin/lazaret-launch shell $${SANDBOX_COMMAND:+-- sh -c "$$SANDBOX_COMMAND"}

test: ## Set up and run the tests; PACKAGES=./tests/git runs some
	@.ci/setup test
	LAZARET_LAB_PODMANS='$(PODMANS)' go test -count=1 -timeout=60m $(TESTFLAGS) $(PACKAGES)

long: ## The tests that take many minutes each, and the repeats on Podman 5
	@.ci/setup test
	go test -tags=long -p=1 -count=1 -timeout=1h -run='^($(LONG_TESTS))$$' $(TESTFLAGS) $(sort $(addprefix ./,$(dir $(LONG_FILES))))
	@$(MAKE) --no-print-directory race
	go test -count=1 -timeout=1h ./lazaret-launch/internal/workverb/model -args -steps=10000
	@$(MAKE) --no-print-directory test PODMANS=podman5 PACKAGES="$$(grep -rl 'lab\.Each(' tests | sed 's|\(.*\)/.*|./\1|' | sort -u | xargs)"

unit: ## The tests that need no lab
	@.ci/setup go
	go test $(TESTFLAGS) $(UNITS)

race: ## The same, under the race detector. Needs gcc
	@.ci/setup go
	CGO_ENABLED=1 go test -race $(TESTFLAGS) $(UNITS)

cover: ## The same, and the share of statements that they run
	@mkdir -p build
	@$(MAKE) --no-print-directory unit TESTFLAGS=-coverprofile=build/unit.cover
	@go tool cover -func=build/unit.cover | tail -n 1

# The linter's cache holds paths, so it cannot be shared with another checkout.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint
lint: ## go vet, golangci-lint, the linters of the scripts, and go mod tidy
	@.ci/setup lint
	go vet -tags=packaging,guest,long ./...
	$(LINT) run --build-tags=packaging,guest,long ./...
	CGO_ENABLED=1 $(LINT) run --build-tags=filtergen ./internal/bpf/gen
	shellcheck .ci/run .ci/setup $(RUNSC_BUILD) tests/*/fetch* tests/guest/image $(BUILTIN)/*/files/prepare
	find lazaret-launch lazaret-escalate -type f \( -name '*.sh' -o -path '*/scripts/*' \) -exec shellcheck {} +
	for script in $(BUILTIN)/*/files/*.cjs; do node --check "$$script" || exit; done
	pyflakes3 $(BUILTIN)/*/files/*.py
	go mod tidy -diff
	go -C $(dir $(RUNSC_BUILD)) mod tidy -diff

bench: ## The benchmarks, one package at a time; BENCH=Launch runs some
	@.ci/setup test bench
	go test -p=1 -timeout=2h -run='^$$' -bench='$(BENCH)' -benchtime=1x $(TESTFLAGS) $(filter lazaret/tests/%,$(shell go list $(PACKAGES)))

# Go shrinks each input that finds new code, by default for a minute, which would be all of a slow target's time.
fuzz: ## Every fuzz target, for FUZZTIME each
	@.ci/setup go
	@set -e; for dir in $$(go list -f '{{.Dir}}' $(PACKAGES)); do \
		for target in $$(cat "$$dir"/*.go | sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p'); do \
			echo "$$target"; go test -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=1s "$$dir"; \
		done; done

faults: ## Kill a process during each of ROUNDS launches on each of OVERLAYS, and look for what is left
	@.ci/setup test
	LAZARET_FAULT_OVERLAYS='$(OVERLAYS)' LAZARET_FAULT_ROUNDS=$(ROUNDS) go test -count=1 -timeout=2h -v ./tests/faults

guest: ## Install the .deb in an emulated Debian 13 with systemd, and try limits, logout and reboot there
	@.ci/setup guest
	@$(MAKE) --no-print-directory dist-amd64
	LAZARET_DEB='$(CURDIR)/dist/lazaret_$(VERSION)_amd64.deb' go test -tags=guest -count=1 -timeout=1h $(TESTFLAGS) ./tests/guest/...

clean: ## Remove what the other targets put in the checkout
	rm -rf bin build dist

help:
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile

include internal/packaging/rules.mk
