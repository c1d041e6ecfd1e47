// Command server is a toy billing service that speaks MCP on its standard
// streams. Its ledger lasts as long as the process.
package main

import (
	"context"
	"log"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type lookup struct {
	Order string `json:"order"`
}

type refund struct {
	Order  string  `json:"order"`
	Amount float64 `json:"amount"`
}

type order struct {
	Refunds  int     `json:"refunds"`
	Refunded float64 `json:"refunded"`
}

type ledger struct {
	mu     sync.Mutex
	orders map[string]order
}

func (l *ledger) get(_ context.Context, _ *mcp.CallToolRequest, in lookup) (*mcp.CallToolResult, order, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return nil, l.orders[in.Order], nil
}

func (l *ledger) refund(_ context.Context, _ *mcp.CallToolRequest, in refund) (*mcp.CallToolResult, order, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.orders[in.Order]
	l.orders[in.Order] = order{before.Refunds + 1, before.Refunded + in.Amount}
	return nil, l.orders[in.Order], nil
}

func main() {
	l := &ledger{orders: map[string]order{}}
	server := mcp.NewServer(&mcp.Implementation{Name: "billing", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "get_order", Description: "Say what has been refunded on an order."}, l.get)
	mcp.AddTool(server, &mcp.Tool{Name: "refund", Description: "Refund part of an order."}, l.refund)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
