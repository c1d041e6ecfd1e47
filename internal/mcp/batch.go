package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

// maxBatch bounds the messages of a client's batch.
const maxBatch = 100

// TakesBatches reports a session in the one version of MCP that has them.
func (s *Session) TakesBatches() bool { return s.batching.Load() }

// batch gathers the answers to a client's batch, whose messages are judged and
// forwarded one by one.
type batch struct {
	to jsonrpc.Sender
	// join is true for a client with one stream, which gets all the answers as one array.
	join bool

	mu      sync.Mutex
	open    int
	answers [][]byte
	size    int
}

// batchItem is where the replies to one of a batch's messages go.
type batchItem struct {
	*batch
	ended sync.Once
}

func (s *Session) clientBatch(messages [][]byte, headers *jsonrpc.Headers, from *Caller) {
	if len(messages) > maxBatch {
		x := &exchange{msg: new(jsonrpc.Envelope), caller: from, headers: headers}
		s.turnAway(x, jsonrpc.CodeInvalidRequest, fmt.Errorf("a batch may hold up to %d messages", maxBatch))
		return
	}
	b := &batch{to: s.client(from), join: from == nil, open: len(messages)}
	for _, data := range messages {
		item := &batchItem{batch: b}
		caller := &Caller{Reply: item}
		if from != nil {
			caller.Identity = from.Identity
		}
		if !s.clientMessage(jsonrpc.Message{Data: data, Headers: headers}, caller, true) {
			item.end(nil)
		}
	}
}

// Send implements [jsonrpc.Sender].
func (i *batchItem) Send(m jsonrpc.Message) error {
	if !m.Last {
		return i.to.Send(m)
	}
	i.end(m.Data)
	return nil
}

// end takes the message's answer, which may be nil.
func (i *batchItem) end(answer []byte) {
	i.ended.Do(func() {
		if answer != nil && !i.join {
			jsonrpc.Tell(i.to, jsonrpc.Message{Data: answer, Answer: true})
		}
		i.mu.Lock()
		defer i.mu.Unlock()
		if answer != nil && i.join {
			i.add(answer)
		}
		i.open--
		if i.open > 0 {
			return
		}
		last := jsonrpc.Message{Last: true}
		if len(i.answers) > 0 {
			last.Data = fmt.Appendf(nil, "[%s]", bytes.Join(i.answers, []byte(",")))
		}
		jsonrpc.Tell(i.to, last)
	})
}

func (b *batch) add(answer []byte) {
	if b.size+len(answer) > jsonrpc.MaxMessage {
		err := errors.New("the call ran, but its answer does not fit in the batch's")
		answer = jsonrpc.Failure(jsonrpc.Look(answer).ID, jsonrpc.CodeInternal, err)
	}
	b.answers = append(b.answers, bytes.Clone(answer))
	b.size += len(answer)
}
