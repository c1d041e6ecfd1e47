package ship

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/knotrust/knotrust/internal/store"
	"github.com/knotrust/knotrust/internal/store/storetest"
)

// environment takes OpenTelemetry's variables without their prefix.
func environment(settings map[string]string) func(string) string {
	return func(name string) string { return settings[strings.TrimPrefix(name, "OTEL_EXPORTER_OTLP_")] }
}

func TestEndpoints(t *testing.T) {
	for _, tc := range []struct {
		flag string
		env  map[string]string
		want string
	}{
		{"http://c:4318", nil, "http://c:4318/v1/logs"},
		{" https://u:CANARY@c/otlp/?key=CANARY", nil, "https://c/otlp/v1/logs"},
		{"http://c/v1/logs", map[string]string{"ENDPOINT": "http://other", "PROTOCOL": "grpc"}, "http://c/v1/logs"},
		{"", map[string]string{"ENDPOINT": "http://c/"}, "http://c/v1/logs"},
		{"", map[string]string{"ENDPOINT": "http://other", "LOGS_ENDPOINT": "http://c/exact"}, "http://c/exact"},
		{"", nil, "no collector is named"},
		{"c:4318", nil, "should look like"},
		{"", map[string]string{"ENDPOINT": "http://c:4317", "PROTOCOL": "grpc"}, "gRPC"},
		{"http://c", map[string]string{"HEADERS": "Authorization: CANARY"}, "name=value"},
		{"http://c", map[string]string{"HEADERS": "a=CANARY%0d%0ab"}, "name=value"},
	} {
		c, err := NewCollector(tc.flag, environment(tc.env))
		got := fmt.Sprint(err)
		if err == nil {
			got = c.String()
		}
		if !strings.Contains(got, tc.want) || strings.Contains(got, "CANARY") {
			t.Errorf("%q with %v: got %s", tc.flag, tc.env, got)
		}
	}
}

func TestOnlyAnAcceptedBatchMovesTheCursor(t *testing.T) {
	answer := func(status int, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer a+b" {
				t.Errorf("the headers are %v", r.Header)
			}
			if header != nil {
				w.Header().Set(header[0], header[1])
			}
			w.WriteHeader(status)
		}
	}
	for want, handler := range map[string]http.HandlerFunc{
		"1 <nil>":                      answer(http.StatusOK),
		"0 the collector answered 401": answer(http.StatusUnauthorized),
		"0 the collector answered 302": answer(http.StatusFound, "Location", "/login"),
		"0 the collector answered 200": answer(http.StatusOK, "Content-Type", "text/html"),
		"0 the collector answered 429": answer(http.StatusTooManyRequests, "Retry-After", "120"),
	} {
		server := httptest.NewTLSServer(handler)
		defer server.Close()
		certificate := filepath.Join(t.TempDir(), "ca.pem")
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		if err := os.WriteFile(certificate, text, 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := NewCollector(server.URL,
			environment(map[string]string{"HEADERS": "authorization = Bearer%20a+b,", "CERTIFICATE": certificate}))
		if err != nil {
			t.Fatal(err)
		}
		log := store.Memory()
		storetest.Append(t, log, storetest.Decision(0))
		_, err = (&Shipper{Log: log, Collector: c, Patience: time.Minute}).Run(t.Context())
		cursor, _ := log.Cursor(t.Context(), c.String())
		if got := fmt.Sprint(cursor.Seq, " ", err); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
