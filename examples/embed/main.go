// Embed is a small host with one tool of its own, read_file. It puts each path
// on its command line through the gate of the nearest knotrust.toml.
//
//	knotrust init
//	go run github.com/knotrust/knotrust/examples/embed README.md .env
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/knotrust/knotrust"
)

type readArguments struct {
	Path string `json:"path"`
}

// reader takes its path from the call that it is handed, which is the one that was judged.
var reader = knotrust.Driver{Name: "reader", Run: func(_ context.Context, call knotrust.Call) (json.RawMessage, error) {
	var args readArguments
	if err := json.Unmarshal(call.Arguments, &args); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(args.Path)
	if err != nil {
		return nil, err
	}
	return json.Marshal(string(text))
}}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, paths []string) (err error) {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	gate, err := knotrust.Open(ctx, knotrust.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, gate.Close()) }()

	for _, path := range paths {
		arguments, err := json.Marshal(readArguments{path})
		if err != nil {
			return err
		}
		call := knotrust.Call{Tool: "repo.read.files", Arguments: arguments, Dir: dir}
		decision := gate.Authorize(ctx, call)
		if !decision.Allowed() {
			fmt.Println(decision.Message) // a real host hands this to its model
			continue
		}
		text, err := gate.Invoke(ctx, decision.Permit, call, reader)
		if err != nil {
			return err
		}
		fmt.Printf("%q: %s\n", path, text)
	}
	return nil
}
