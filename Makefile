FILESYSTEM_SERVER := npx -y @modelcontextprotocol/server-filesystem@2026.8.31

.PHONY: build demo tools test race lint bench

build:
	CGO_ENABLED=0 go build -trimpath -o knotrust ./cmd/knotrust

demo: build
	./knotrust demo

tools:
	@scripts/install-tools.sh

# End-to-end tests build the binary themselves, which Go's test cache cannot see.
test: tools
	go test -count=1 -timeout 30m ./...

race: tools
	CGO_ENABLED=1 KNOTRUST_TEST_RACE=1 go test -race -count=1 -timeout 60m ./...

lint: tools
	go vet ./...
	.tools/conda/bin/golangci-lint run ./...
