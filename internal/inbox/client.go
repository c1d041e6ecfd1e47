package inbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/knotrust/knotrust/grants"
	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/redact"
	"github.com/knotrust/knotrust/internal/upstream/address"
)

const maxReply = 512 << 20

// Client is the [Service] of a gateway.
type Client struct {
	base, token string
	http        *http.Client
}

// NewClient returns a client of the gateway at a URL, which sends token as
// its bearer token, if there is one.
func NewClient(gateway, token string) (*Client, error) {
	u, err := url.Parse(gateway)
	switch {
	case err != nil, u.Host == "", u.Scheme != "https" && u.Scheme != "http", u.User != nil, u.RawQuery != "", u.Fragment != "":
		return nil, errors.New("the gateway's address should look like https://knotrust.example.org")
	case u.Scheme == "http" && !address.Loopback(u.Host):
		return nil, fmt.Errorf("%s would get your token in the clear; use https", u.Host)
	}
	root := strings.TrimSuffix(strings.TrimRight(u.String(), "/")+"/", Prefix[1:])
	return &Client{root + Prefix[1:] + apiPath, strings.TrimSpace(token), &http.Client{
		Timeout:       time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Status implements [Service].
func (c *Client) Status(ctx context.Context) (*Status, error) {
	return fetch[*Status](ctx, c, "status")
}

// Pending implements [Service].
func (c *Client) Pending(ctx context.Context) ([]gate.Held, error) {
	return fetch[[]gate.Held](ctx, c, "approvals")
}

// Reviews implements [Service].
func (c *Client) Reviews(ctx context.Context) ([]*Review, error) {
	return fetch[[]*Review](ctx, c, "reviews")
}

// Review implements [Service].
func (c *Client) Review(ctx context.Context, id string) (*Review, error) {
	return fetch[*Review](ctx, c, "approvals/"+url.PathEscape(id))
}

// Approve implements [Service].
func (c *Client) Approve(ctx context.Context, id string, period time.Duration) (*Grant, error) {
	return send[*Grant](ctx, c, "approvals/"+url.PathEscape(id)+"/approve", approveBody{period.String()})
}

// Reject implements [Service].
func (c *Client) Reject(ctx context.Context, id, why string) error {
	_, err := send[nothing](ctx, c, "approvals/"+url.PathEscape(id)+"/reject", rejectBody{why})
	return err
}

// Grants implements [Service].
func (c *Client) Grants(ctx context.Context) ([]Grant, error) {
	return fetch[[]Grant](ctx, c, "grants")
}

// Grant implements [Service].
func (c *Client) Grant(ctx context.Context, id string) (*Grant, error) {
	return fetch[*Grant](ctx, c, "grants/"+url.PathEscape(id))
}

// Issue implements [Service]. The gateway signs with its own key.
func (c *Client) Issue(ctx context.Context, grant grants.Grant) (*Grant, error) {
	return send[*Grant](ctx, c, "grants/issue", grant)
}

// Add implements [Service].
func (c *Client) Add(ctx context.Context, token string) (*Grant, error) {
	return send[*Grant](ctx, c, "grants/add", addBody{token})
}

// Revoke implements [Service].
func (c *Client) Revoke(ctx context.Context, id string) error {
	_, err := send[nothing](ctx, c, "grants/"+url.PathEscape(id)+"/revoke", nothing{})
	return err
}

// Timeline implements [Service].
func (c *Client) Timeline(ctx context.Context, q Query) (*Timeline, error) {
	values := url.Values{"span": {q.Span.String()}, "text": {q.Text}, "outcome": {q.Outcome}, "before": {strconv.FormatUint(q.Before, 10)}}
	return fetch[*Timeline](ctx, c, "timeline?"+values.Encode())
}

// Explain implements [Service].
func (c *Client) Explain(ctx context.Context, id string) (*Explanation, error) {
	return fetch[*Explanation](ctx, c, "decisions/"+url.PathEscape(id))
}

func fetch[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return roundTrip[Out](ctx, c, http.MethodGet, path, nil)
}

func send[Out, In any](ctx context.Context, c *Client, path string, body In) (out Out, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return out, err
	}
	return roundTrip[Out](ctx, c, http.MethodPost, path, data)
}

func roundTrip[Out any](ctx context.Context, c *Client, method, path string, body []byte) (out Out, err error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return out, fmt.Errorf("reaching the gateway: %w", err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return out, fmt.Errorf("reading the gateway's answer: %w", err)
	}
	var refusal failure
	switch {
	case resp.StatusCode == http.StatusOK && !bytes.HasPrefix(bytes.TrimSpace(data), []byte("null")) && json.Unmarshal(data, &out) == nil:
		return out, nil
	case json.Unmarshal(data, &refusal) != nil || refusal.Error == "":
		return out, fmt.Errorf("%s does not answer as a knotrust gateway (HTTP status %d)", req.URL.Redacted(), resp.StatusCode)
	case resp.StatusCode == http.StatusUnauthorized:
		return out, fmt.Errorf("the gateway wants a valid token in KNOTRUST_TOKEN: %s", redact.Visible(refusal.Error))
	}
	return out, &refused{redact.VisibleLines(refusal.Error), resp.StatusCode}
}

// refused is the gateway's own account of a failure.
type refused struct {
	message string
	status  int
}

func (r *refused) Error() string { return r.message }

func (r *refused) Is(target error) bool {
	return target == gate.ErrNotFound && r.status == http.StatusNotFound
}
