package jsonrpc

import (
	"errors"
	"fmt"

	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// Request returns the text of a request.
func Request(id []byte, method string, params []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":%s,"params":%s}`, id, rawjson.Quote(method), params)
}

// Notification returns the text of a notification.
func Notification(method string, params []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%s,"params":%s}`, rawjson.Quote(method), params)
}

// Cancellation returns the notification that withdraws the request id.
func Cancellation(id []byte) []byte {
	return Notification(Cancelled, fmt.Appendf(nil, `{"requestId":%s}`, id))
}

// Response returns the text of a response.
func Response(id, result []byte) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, result)
}

// ErrorResponse returns the text of an error response. id and data may be nil.
func ErrorResponse(id []byte, code int, text string, data []byte) []byte {
	if id == nil {
		id = []byte("null")
	}
	out := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s`, id, code, rawjson.Quote(text))
	if data != nil {
		out = fmt.Appendf(out, `,"data":%s`, data)
	}
	return append(out, "}}"...)
}

// Failure is an error response in knotrust's own name. Text that is not JSON gets
// JSON-RPC's code for that, in place of the one for an invalid request.
func Failure(id []byte, code int, err error) []byte {
	if errors.Is(err, ErrSyntax) && code == CodeInvalidRequest {
		code = CodeParse
	}
	return ErrorResponse(id, code, "knotrust: "+err.Error(), nil)
}

// Excerpt returns the start of a peer's text, without its secrets.
func Excerpt[T ~string | ~[]byte](text T) string {
	const shown = 1000
	clean, _ := redact.Text(string(text[:min(len(text), 16*shown)]))
	return redact.Cut(clean, shown)
}
