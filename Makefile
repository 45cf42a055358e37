# Programs and schemas for e2e, accuracy, bench and lint live outside the checkout.
export DRAINGATE_TOOLS ?= $(HOME)/.cache/draingate/tools
export PATH := $(DRAINGATE_TOOLS)/bin:$(PATH)

.PHONY: build demo test e2e accuracy bench lint tools

# Kustomize imports Go's plugin package, which keeps the linker from dropping unused code. No plugin is ever run.
build:
	go build -tags kustomize_disable_go_plugin_support -o bin/draingate ./cmd/bot

demo:
	go run ./cmd/demo $(ARGS)

test:
	go test ./...

e2e: tools
	go test -tags e2e -count=1 -p 1 -timeout 45m ./test/e2e/...

accuracy: build tools
	go run ./test/accuracy $(ARGS)

bench: build tools
	go test -tags e2e -run '^$$' -bench '$(or $(BENCH),.)' -p 1 -timeout 60m ./test/bench/...

# The linter's cache holds paths, so one that another checkout filled gives wrong results.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: tools
	go vet -tags e2e ./...
	golangci-lint run

tools:
	@.ci/tools
