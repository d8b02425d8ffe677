SHELL := bash
export PATH := $(CURDIR)/.tools/bin:$(PATH)

# The packages to lint or test.
PKGS ?= ./...
# When set, a skipped test fails the run unless its reason contains this text.
ALLOWED_SKIP ?=

GOLANGCI_VERSION := v2.15.0
GOLANGCI := .tools/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
TSC := tools/node_modules/.bin/tsc

# The tests that can keep their data on either database. The labs are always on SQLite.
STORING = $(shell grep -ho '^func Test[A-Za-z0-9]*' $$(grep -rl --include='*_test.go' -e 'testkit.DB.t' internal | sed 's|[^/]*$$|*_test.go|') $$(grep -l -e ' serve.t,' -e ' protect.t,' test/*_test.go) | cut -c6- | sort -u | paste -sd'|')

# Many tests wait on servers, so twice as many run at once as there are cores.
GOTEST = go test -race -count=1 -timeout=15m -json -parallel=$$((2 * $$(getconf _NPROCESSORS_ONLN)))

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
	set -o pipefail; $(GOTEST) $(PKGS) | go run ./scripts/testreport -allowed-skip='$(ALLOWED_SKIP)'
ifeq ($(PKGS),./...)
	set -o pipefail; export ALLOWED_SKIP='$(ALLOWED_SKIP)'; scripts/with-postgres.sh $(GOTEST) -run '^($(STORING))$$' ./internal/... ./test | go run ./scripts/testreport -allowed-skip="$$ALLOWED_SKIP"
endif

bench: build
	$(if $(shell command -v postgres),scripts/with-postgres.sh -s) go run ./bench $(FLAGS)

dist:
	scripts/dist.sh

audit: build
	scripts/audit.sh

$(GOLANGCI):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
