FILESYSTEM_SERVER := npx -y @modelcontextprotocol/server-filesystem@2026.8.31
VERSION ?= 0.1.0
FUZZTIME ?= 2m
# The flag library's manual pages are unused, and would slow the start of every hook.
TAGS := urfave_cli_no_docs

.PHONY: build demo tools unit test race fuzz lint bench dist

build:
	CGO_ENABLED=0 go build -trimpath -tags $(TAGS) -o knotrust ./cmd/knotrust

demo: build
	./knotrust demo
	@echo
	./knotrust demo --sandbox
	@echo
	go run ./examples/filesystem -knotrust ./knotrust $(FILESYSTEM_SERVER)

tools:
	@scripts/install-tools.sh

# The tests beside the code. They need only Go and git.
unit:
	go test -short $$(go list ./... | grep -v -e /tests/ -e /bench)

# End-to-end tests build the binary themselves, which Go's test cache cannot see.
test: tools
	go test -count=1 -timeout 45m ./...

race: tools
	CGO_ENABLED=1 KNOTRUST_TEST_RACE=1 go test -race -count=1 -timeout 60m ./...

lint: tools
	go vet ./...
	.tools/conda/bin/golangci-lint run ./...

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

# One package at a time, so that no benchmark shares the machine with another.
bench: tools
	go test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 60m ./bench ./tests/...
	go test -C bench/opa -run '^$$' -bench . -benchtime 1x

dist:
	packaging/build.sh $(VERSION) dist linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
