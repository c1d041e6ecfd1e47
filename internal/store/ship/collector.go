package ship

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/knotrust/knotrust/internal/redact"
)

const (
	logsPath       = "/v1/logs"
	requestTimeout = 30 * time.Second
	maxAnswer      = 64 << 10
)

// Collector is an endpoint that takes OTLP logs over HTTP.
type Collector struct {
	url    *url.URL
	header http.Header
	client *http.Client
}

// NewCollector reads an endpoint, or without one OpenTelemetry's variables,
// which also give headers and certificates.
func NewCollector(endpoint string, getenv func(string) string) (*Collector, error) {
	setting := func(name string) string {
		return strings.TrimSpace(cmp.Or(getenv("OTEL_EXPORTER_OTLP_LOGS_"+name), getenv("OTEL_EXPORTER_OTLP_"+name)))
	}
	address, err := logsURL(strings.TrimSpace(endpoint), getenv)
	if err != nil {
		return nil, err
	}
	if endpoint == "" && setting("PROTOCOL") == "grpc" {
		return nil, errors.New("the variables name a gRPC endpoint, and knotrust ships over HTTP; pass --endpoint, usually with port 4318")
	}
	header, err := parseHeaders(setting("HEADERS"))
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, err = tlsConfig(setting)
	if err != nil {
		return nil, err
	}
	// After a redirect, a POST may be a GET that succeeds and delivers nothing.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Collector{address, header, &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: stay}}, nil
}

func logsURL(endpoint string, getenv func(string) string) (*url.URL, error) {
	exact := strings.TrimSpace(getenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"))
	text := cmp.Or(endpoint, exact, strings.TrimSpace(getenv("OTEL_EXPORTER_OTLP_ENDPOINT")))
	if text == "" {
		return nil, errors.New("no collector is named; pass --endpoint, or set OTEL_EXPORTER_OTLP_ENDPOINT")
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return nil, errors.New("the collector's address should look like http://localhost:4318 or https://HOST")
	}
	isBase := endpoint != "" || exact == ""
	path := strings.TrimRight(address.Path, "/")
	if isBase {
		address.Path = strings.TrimSuffix(path, logsPath) + logsPath
	}
	return address, nil
}

// parseHeaders never quotes the text, which holds credentials.
func parseHeaders(text string) (http.Header, error) {
	header := http.Header{}
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, escaped, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS should look like name=value,other=value, with values percent-encoded")
		}
		header.Add(name, value)
	}
	header.Set("Content-Type", "application/json")
	return header, nil
}

func tlsConfig(setting func(string) string) (*tls.Config, error) {
	config := new(tls.Config)
	if path := setting("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("the collector's certificate: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
		}
	}
	if path := setting("CLIENT_CERTIFICATE"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, setting("CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("the client's certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// String names the collector without credentials.
func (c *Collector) String() string {
	return (&url.URL{Scheme: c.url.Scheme, Host: c.url.Host, Path: c.url.Path}).String()
}

// refusal is an answer other than success.
type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the collector answered %d %s: %s", r.status, http.StatusText(r.status), r.message), ": ")
}

// passing is true of the statuses that OTLP says to retry, and of a failure in the collector itself.
func (r *refusal) passing() bool {
	return slices.Contains([]int{
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}, r.status)
}

// tooLarge knows the collector's own way of saying so, too.
func (r *refusal) tooLarge() bool {
	return r.status == http.StatusRequestEntityTooLarge || r.status == http.StatusBadRequest && strings.Contains(r.message, "too large")
}

func (c *Collector) post(ctx context.Context, request exportRequest) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = c.header.Clone()
	resp, err := c.client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s is out of reach: %w", c, failed.Err) // the URL may hold credentials
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	return readAnswer(resp)
}

func readAnswer(resp *http.Response) error {
	var answer exportResponse
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxAnswer)).Decode(&answer) // the status says enough
	shown := func(text string) string { return redact.Visible(redact.Cut(text, 500)) }
	if resp.StatusCode/100 != 2 {
		return &refusal{resp.StatusCode, shown(answer.Message), retryAfter(resp.Header.Get("Retry-After"))}
	}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") {
		return &refusal{status: resp.StatusCode, message: "that is a web page, not an OTLP endpoint"}
	}
	// OTLP forbids sending these again.
	partial := answer.PartialSuccess
	if rejected, _ := partial.Rejected.Int64(); rejected > 0 || partial.ErrorMessage != "" {
		slog.Warn("the collector took the records with a complaint", "rejected", rejected, "message", shown(partial.ErrorMessage))
	}
	return nil
}

func retryAfter(header string) time.Duration {
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(header, 10, 16)
	return time.Duration(seconds) * time.Second
}
