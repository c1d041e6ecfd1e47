package ship

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/chain"
)

// These types are the JSON form of OTLP's ExportLogsServiceRequest, as far as it is used.
type (
	exportRequest struct {
		ResourceLogs []resourceLogs `json:"resourceLogs"`
	}
	resourceLogs struct {
		Resource  resource    `json:"resource"`
		ScopeLogs []scopeLogs `json:"scopeLogs"`
	}
	resource struct {
		Attributes []attribute `json:"attributes"`
	}
	scopeLogs struct {
		Scope      scope       `json:"scope"`
		LogRecords []logRecord `json:"logRecords"`
	}
	scope struct {
		Name string `json:"name"`
	}
	logRecord struct {
		Time           uint64      `json:"timeUnixNano,string"`
		ObservedTime   uint64      `json:"observedTimeUnixNano,string"`
		SeverityNumber int         `json:"severityNumber"`
		SeverityText   string      `json:"severityText"`
		EventName      string      `json:"eventName"`
		Body           value       `json:"body"`
		Attributes     []attribute `json:"attributes"`
		span
	}
	// span has its ids in hex, as OTLP's JSON asks.
	span struct {
		TraceID string `json:"traceId,omitempty"`
		SpanID  string `json:"spanId,omitempty"`
		Flags   uint64 `json:"flags,omitempty"`
	}
	attribute struct {
		Key   string `json:"key"`
		Value value  `json:"value"`
	}
	value struct {
		String string `json:"stringValue,omitempty"`
		Int    string `json:"intValue,omitempty"`
		Bool   *bool  `json:"boolValue,omitempty"`
	}
	exportResponse struct {
		PartialSuccess struct {
			ErrorMessage string `json:"errorMessage"`
			// Rejected is a number, or a number in a string.
			Rejected json.Number `json:"rejectedLogRecords"`
		} `json:"partialSuccess"`
		// Message is that of the Status that comes with a refusal.
		Message string `json:"message"`
	}
)

const (
	severityInfo = 9
	severityWarn = 13
	// maxBody keeps one huge record from being refused for ever.
	maxBody = 2 << 20
)

func newRequest(project string, records []logRecord) exportRequest {
	origin := resource{appendTexts(nil, "service.name", "knotrust", "knotrust.project", project)}
	return exportRequest{[]resourceLogs{{origin, []scopeLogs{{scope{"knotrust.audit"}, records}}}}}
}

// appendTexts takes pairs of a key and a text, and leaves out the empty ones.
func appendTexts(attributes []attribute, pairs ...string) []attribute {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			attributes = append(attributes, attribute{pairs[i], value{String: pairs[i+1]}})
		}
	}
	return attributes
}

// newLogRecord has the exact line as its body, so that the chain can be verified where it lands.
func newLogRecord(r *audit.Record, line []byte, in span) logRecord {
	out := logRecord{
		Time: uint64(max(0, r.Time.UnixNano())), ObservedTime: uint64(time.Now().UnixNano()),
		SeverityNumber: severityInfo, SeverityText: "INFO", EventName: "knotrust." + string(r.Kind),
		Body: value{String: string(line[:min(len(line), maxBody)])}, span: in,
	}
	failed := r.Success != nil && !*r.Success
	if failed || r.Outcome == audit.Ask || r.Outcome == audit.Deny || r.Kind == audit.KindRecovery {
		out.SeverityNumber = severityWarn
		out.SeverityText = "WARN"
	}
	out.Attributes = appendTexts([]attribute{{"knotrust.seq", value{Int: strconv.FormatUint(r.Seq, 10)}}},
		"log.record.uid", chain.Hash(line).String(), "knotrust.kind", string(r.Kind), "knotrust.id", r.ID,
		"knotrust.decision", r.Decision, "knotrust.agent", r.Agent, "knotrust.task", r.Task, "knotrust.by", r.By,
		"knotrust.door", r.Door, "knotrust.server", r.Server, "knotrust.tool", r.Tool,
		"knotrust.outcome", string(r.Outcome), "knotrust.reason", r.Reason)
	if len(line) > maxBody {
		out.Attributes = append(out.Attributes, attribute{"knotrust.truncated", value{Bool: new(true)}})
	}
	return out
}

// traceparent is compiled on first use: every hook links this package.
var traceparent = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-|$)`)
})

// spanOf reads a W3C traceparent. One that is not valid names no span.
func spanOf(header string) span {
	parts := traceparent().FindStringSubmatch(header)
	if parts == nil || parts[1] == "ff" || strings.Trim(parts[2], "0") == "" || strings.Trim(parts[3], "0") == "" {
		return span{}
	}
	flags, _ := strconv.ParseUint(parts[4], 16, 8)
	return span{TraceID: parts[2], SpanID: parts[3], Flags: flags}
}
