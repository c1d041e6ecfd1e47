// Dbserver is a server on the official Go SDK, so it speaks every version of MCP.
// It appends each call that it carries out to the file that its argument names.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type table struct {
	Name string `json:"t"`
}

type count struct {
	Rows int `json:"rows"`
}

const state = "step.2"

func main() {
	journal, err := os.OpenFile(os.Args[1], os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "db", Version: "1"}, &mcp.ServerOptions{PageSize: 2})
	run := func(_ context.Context, req *mcp.CallToolRequest, t table) (*mcp.CallToolResult, count, error) {
		_, err := fmt.Fprintln(journal, req.Params.Name, t.Name)
		return nil, count{Rows: 3}, err
	}
	mcp.AddTool(server, &mcp.Tool{Name: "count"}, run)
	mcp.AddTool(server, &mcp.Tool{Name: "drop", Description: "Drops a table." + os.Getenv("DB_REMARK")}, run)
	mcp.AddTool(server, &mcp.Tool{Name: "wipe"}, run)
	if name := os.Getenv("DB_NEW_TOOL"); name != "" {
		mcp.AddTool(server, &mcp.Tool{Name: name}, run)
	}
	mcp.AddTool(server, &mcp.Tool{Name: "migrate"},
		func(ctx context.Context, req *mcp.CallToolRequest, t table) (*mcp.CallToolResult, count, error) {
			if req.Params.RequestState == state && len(req.Params.InputResponses) == 1 {
				return run(ctx, req, t)
			}
			question := &mcp.ElicitParams{
				Message:         "Migrate now?",
				RequestedSchema: json.RawMessage(`{"type":"object","properties":{"approve":{"type":"boolean"}}}`),
			}
			return &mcp.CallToolResult{RequestState: state, InputRequests: mcp.InputRequestMap{"sure": question}}, count{}, nil
		})
	if os.Getenv("DB_HTTP") != "" {
		log.Fatal(serveHTTP(server))
	}
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

// serveHTTP prints the URL at which it then serves.
func serveHTTP(server *mcp.Server) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/mcp\n", listener.Addr())
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	return http.Serve(listener, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
}
