// Command ledger is an MCP server for tests. It accepts any tool call, and
// appends its params to the file named on the command line before it answers.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
)

func main() {
	ledger, err := os.OpenFile(os.Args[1], os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	for in := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID, Params json.RawMessage
			Method     string
		}
		if err := in.Decode(&request); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		result := `{}`
		switch request.Method {
		case "initialize":
			result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"ledger","version":"1"}}`
		case "tools/list":
			result = `{"tools":[]}`
		case "tools/call":
			if _, err := fmt.Fprintf(ledger, "%s\n", request.Params); err != nil {
				log.Fatal(err)
			}
			result = `{"content":[{"type":"text","text":"done"}]}`
		}
		if request.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
		}
	}
}
