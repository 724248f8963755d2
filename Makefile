# Development tools are fetched on first use, into the user's cache directory.
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/fountain-dev/bin
export PATH := $(TOOLS):$(PATH)

.PHONY: build test quick lint generate generated unit e2e test-providers chaos services postgres
.NOTPARALLEL:

build: ## one static binary, in bin/
	CGO_ENABLED=0 go build -trimpath -ldflags=-s -o bin/fountain ./cmd/fountain

test: lint generated unit e2e test-providers ## everything that CI checks

quick: services ## the package tests, without the race detector
	go test ./client/... ./internal/...

node_modules: package-lock.json
	scripts/tools node
	npm ci
	@touch node_modules

lint: node_modules
	scripts/tools golangci-lint
	@files=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$files" || { echo "Run gofmt on: $$files"; exit 1; }
	go vet -tags providers ./...
	$(TOOLS)/golangci-lint run --allow-parallel-runners ./...
	npm run lint

generate: node_modules
	scripts/tools sqlc
	$(TOOLS)/sqlc generate
	go test ./internal/config -run DocsAreCurrent -update
	npm run generate
	npm run build

generated: node_modules ## fails if `make generate` would change the queries, the SDK's types or the app; a package test checks the docs
	scripts/tools sqlc
	$(TOOLS)/sqlc diff
	scripts/unchanged 'npm run generate && npm run build' sdk/typescript/src web/dist

unit: services
	go test -race -timeout 30m ./client/... ./internal/...

e2e: services node_modules ## installs Node and the real agents on first use
	npm run build -w sdk/typescript
	go test -count=1 -timeout 30m ./e2e/...

test-providers: postgres ## as root: a real Docker engine, Kubernetes cluster and runner, and the vendors' fakes
	scripts/engines install
	go test -tags providers -count=1 -timeout 20m ./internal/sandbox/hosted
	go test -tags providers -count=1 -timeout 30m -parallel 3 -v ./e2e -run TestProvider

chaos: postgres ## the long round of what e2e runs briefly
	go test -count=1 -timeout 40m -v ./e2e -run TestChaos -kills 200
	scripts/engines install
	go test -tags providers -count=1 -timeout 40m -v ./e2e -run OnThreeNodes -blows 24

services: postgres
	scripts/tools stripe-mock

postgres:
	scripts/tools postgres
	scripts/postgres
