package oauth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

const (
	folderName  = "logins"
	fileVersion = 1
	// changeLimit bounds the requests that are made under the lock, and lockLimit the wait for it.
	changeLimit = 40 * time.Second
	lockLimit   = changeLimit + 5*time.Second
)

// login is the stored form of a sign-in, or of the wish for one.
type login struct {
	V int `json:"v"`
	// Name and URL let a person sign in to a server that only a command line names.
	Name string `json:"name"`
	URL  string `json:"url"`
	// Wanted is what the server has asked for since the last sign-in, and AskedAt when it last did.
	Wanted  Challenge `json:"wanted,omitzero"`
	AskedAt time.Time `json:"asked_at,omitzero"`

	// Resource is the server's name for itself, for which tokens are asked.
	Resource string `json:"resource,omitempty"`
	Issuer   string `json:"issuer,omitempty"`
	// NamedIssuer is the issuer if the person named it, rather than the server.
	NamedIssuer string `json:"named_issuer,omitempty"`
	TokenURL    string `json:"token_url,omitempty"`
	RevokeURL   string `json:"revoke_url,omitempty"`
	Client      client `json:"client,omitzero"`
	// AsClient says that the client signed in as itself.
	AsClient bool `json:"as_client,omitempty"`
	// Scopes are those that were asked for.
	Scopes []string `json:"scopes,omitempty"`
	Tokens tokens   `json:"tokens,omitzero"`
}

type tokens struct {
	Access  string `json:"access"`
	Refresh string `json:"refresh,omitempty"`
	// RenewAt is a little before Expires. Both are zero if no lifetime was given.
	RenewAt time.Time `json:"renew_at,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

func (t tokens) due() bool { return !t.RenewAt.IsZero() && time.Now().After(t.RenewAt) }

func (l *login) renewable() bool {
	return l.Tokens.Refresh != "" || l.AsClient && l.Tokens.Access != ""
}

func (a *Account) path() string {
	u := a.URL
	key := []string{u.Scheme, strings.ToLower(u.Host), strings.TrimSuffix(u.EscapedPath(), "/"), u.RawQuery}
	if a.Settings.ClientCredentials {
		key = append(key, a.Settings.ClientID) // a service must not act as the person, nor the person as it
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", key))
	return filepath.Join(a.State, folderName, fmt.Sprintf("%x.json", digest[:16]))
}

// read returns an empty login if there is no file.
func (a *Account) read() (*login, error) {
	l, err := readFile(a.path())
	if errors.Is(err, fs.ErrNotExist) {
		return &login{V: fileVersion, URL: a.URL.String()}, nil
	}
	if err != nil {
		return nil, fmt.Errorf(`the sign-in to %s cannot be read: %w; "knotrust logout" removes it`, a.Name, err)
	}
	return l, nil
}

func readFile(path string) (*login, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	l := new(login)
	err = json.Unmarshal(text, l)
	switch {
	case l.V > fileVersion:
		return nil, errors.New("a later release of knotrust wrote it")
	case err != nil || l.V != fileVersion:
		return nil, errors.New("its file is damaged") // the parser's words may quote a token
	}
	return l, nil
}

func (a *Account) lock(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(a.path()), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockLimit)
	defer cancel()
	lock := flock.New(a.path() + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for another process to renew the sign-in to %s: %w", a.Name, err)
	}
	return lock, nil
}

// update stores what change does to the login, even if change fails. The caller
// cannot cancel change, since an answer that is not read loses the refresh token.
func (a *Account) update(ctx context.Context, change func(context.Context, *login) error) error {
	lock, err := a.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	l, err := a.read()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeLimit)
	defer cancel()
	before, _ := json.Marshal(l) // it was just read from JSON
	changeErr := change(ctx, l)
	after, err := json.Marshal(l)
	if err == nil && !bytes.Equal(before, after) {
		err = atomic.WriteFile(a.path(), bytes.NewReader(after)) // a new file is private
	}
	if err != nil {
		return fmt.Errorf("storing the sign-in to %s: %w", a.Name, err)
	}
	return changeErr
}

// remove deletes the file, and returns what could be read of it.
func (a *Account) remove(ctx context.Context) (*login, error) {
	lock, err := a.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	old, err := a.read()
	if err != nil {
		old = new(login)
	}
	if err := os.Remove(a.path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return old, nil
}

// Known returns the URLs of the stored servers of this name. asking has those that
// have lately asked for a sign-in, the latest first.
func Known(state, name string) (asking, others []string) {
	folder := filepath.Join(state, folderName)
	files, _ := os.ReadDir(folder) // without the folder, none is known
	var logins []*login
	for _, file := range files {
		l, err := readFile(filepath.Join(folder, file.Name()))
		if err == nil && l.Name == name {
			logins = append(logins, l)
		}
	}
	slices.SortFunc(logins, func(a, b *login) int { return b.AskedAt.Compare(a.AskedAt) })
	for _, l := range logins {
		if time.Since(l.AskedAt) < 24*time.Hour {
			asking = append(asking, l.URL)
		} else {
			others = append(others, l.URL)
		}
	}
	return asking, others
}
