SHELL := bash
export PATH := $(CURDIR)/.tools/bin:$(PATH)

# The packages to lint or test.
PKGS ?= ./...
# When set, a skipped test fails the run unless its reason contains this text.
ALLOWED_SKIP ?=

GOLANGCI_VERSION := v2.15.0
GOLANGCI := .tools/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
TSC := tools/node_modules/.bin/tsc

.PHONY: build lint test bench dist audit

build:
	CGO_ENABLED=0 go build -trimpath -o dungeonq ./cmd/dungeonq

lint: $(GOLANGCI)
	go vet $(PKGS)
	$(GOLANGCI) run $(PKGS)
ifeq ($(PKGS),./...)
	@scripts/tools.sh node npm-packages
	if [ -x $(TSC) ]; then $(TSC) --project tools; fi
endif

test:
	@scripts/tools.sh
	ALLOWED_SKIP='$(ALLOWED_SKIP)' scripts/test.sh $(PKGS)

bench: build
	$(if $(shell command -v postgres),scripts/with-postgres.sh -s) go run ./bench $(FLAGS)

dist:
	scripts/dist.sh

audit: build
	scripts/audit.sh

$(GOLANGCI):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
