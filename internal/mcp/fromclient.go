package mcp

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
)

// FromClient takes a message from the session's only client.
func (s *Session) FromClient(m jsonrpc.Message) { s.FromCaller(m, nil) }

// FromCaller takes a message from one of several clients. For a request, a message
// marked Last follows, perhaps before it returns. For anything else a refusal, if
// any, has been sent by then.
func (s *Session) FromCaller(m jsonrpc.Message, from *Caller) {
	if from != nil {
		s.caller.Store(from)
	}
	if s.TakesBatches() && !m.TooLong {
		if messages := jsonrpc.Batch(m.Data); messages != nil {
			s.clientBatch(messages, m.Headers, from)
			return
		}
	}
	s.clientMessage(m, from, false)
}

// clientMessage reports whether the message is a request that was let in, and so may be answered later.
func (s *Session) clientMessage(m jsonrpc.Message, from *Caller, inBatch bool) bool {
	e, err := parseFromClient(m)
	x := &exchange{msg: e, caller: from, headers: m.Headers}
	switch {
	case e.Method == "" && e.ID != nil && (e.Top.Value("result") != nil || e.Top.Value("error") != nil):
		s.clientResponse(e, m.Headers, err)
	case errors.Is(err, jsonrpc.ErrSyntax):
		s.turnAway(x, jsonrpc.CodeParse, err)
	case err != nil:
		s.turnAway(x, jsonrpc.CodeInvalidRequest, err)
	case e.Method == "":
		s.logf("the client reported: %s", jsonrpc.Excerpt(e.Raw))
	case e.Method == jsonrpc.Initialize && inBatch:
		s.turnAway(x, jsonrpc.CodeInvalidRequest, errors.New("initialize cannot be part of a batch"))
	case e.ID != nil:
		s.clientRequest(x)
		return true
	case e.Method == jsonrpc.Cancelled:
		s.cancelCall(e, m.Headers)
	case s.mayNotify(e.Method):
		jsonrpc.Tell(s.server, jsonrpc.Message{Data: e.Raw, Headers: m.Headers})
	default:
		s.turnAway(x, jsonrpc.CodeInvalidRequest, errNeedsID(e.Method))
	}
	return false
}

func parseFromClient(m jsonrpc.Message) (*jsonrpc.Envelope, error) {
	e, err := jsonrpc.Parse(m.Clone())
	if tooDeep := jsonrpc.CheckDepth(m.Data); tooDeep != nil {
		return e, tooDeep
	}
	if err == nil && !utf8.Valid(e.Raw) {
		return e, fmt.Errorf("%w: it is not UTF-8", jsonrpc.ErrSyntax)
	}
	return e, err
}

func errNeedsID(method string) error { return fmt.Errorf("%s needs an id", jsonrpc.Excerpt(method)) }

// clientResponse takes the client's answer to a request of the server's, or of the relay's.
func (s *Session) clientResponse(e *jsonrpc.Envelope, headers *jsonrpc.Headers, err error) {
	if s.toClient.Deliver(e, err) {
		return
	}
	s.mu.Lock()
	x := s.asks[jsonrpc.Key(e.ID)]
	asked := x != nil && !x.sent.IsZero()
	s.mu.Unlock()
	switch {
	case !asked:
		s.logf("dropped the client's answer to a request that is not open: id %s", jsonrpc.Excerpt(e.ID))
	case err != nil:
		s.fail(x, fmt.Errorf("the client's answer was refused: %w", err))
	case s.end(x, outcome(e)):
		if x.msg.Method == jsonrpc.ListRoots {
			s.takeRoots(e.Result)
		}
		jsonrpc.Tell(s.server, jsonrpc.Message{Data: e.Raw, Headers: headers})
	}
}

func (s *Session) clientRequest(x *exchange) {
	e := x.msg
	if !clientMay(e.Method) && !s.allowsUnjudged(e.Method) {
		s.turnAway(x, jsonrpc.CodeNoMethod, s.unknownMethod(e.Method))
		return
	}
	err := e.Params.Unambiguous("name", "arguments", "uri", "notifications", "task", "requestState", "inputResponses", "_meta")
	if err != nil {
		s.turnAway(x, jsonrpc.CodeInvalidParams, err)
		return
	}
	if err := s.open(x); err != nil {
		if s.Err() != nil {
			s.reply(x, jsonrpc.Failure(e.ID, jsonrpc.CodeInternal, err))
		} else {
			s.turnAway(x, jsonrpc.CodeInvalidRequest, err)
		}
		return
	}
	switch {
	case isJudged(e.Method):
		s.admit(x)
	case e.Method == jsonrpc.Listen:
		s.admitListen(x)
	case e.Method == jsonrpc.Initialize:
		s.hasDialog.Store(hasForms(e.Params.Child("capabilities")))
		s.batching.Store(e.Params.Text("protocolVersion") == jsonrpc.Batching) // until the server answers
		s.forward(x, nil)
	default:
		s.forward(x, nil)
	}
}

func (s *Session) unknownMethod(method string) error {
	return fmt.Errorf("the method %q is unknown; to let it through unjudged, add it to allow_methods under [servers.%s] in knotrust.toml",
		jsonrpc.Excerpt(method), s.opts.Server.Name)
}
