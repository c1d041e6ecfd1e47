package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/mcp/jsonrpc"
	"github.com/knotrust/knotrust/internal/mcp/pin"
	"github.com/knotrust/knotrust/internal/mcp/stdio"
	"github.com/knotrust/knotrust/internal/mcp/streamable"
	"github.com/knotrust/knotrust/internal/upstream/oauth"
)

// ErrNoServer is for a name that has neither a command nor a URL.
var ErrNoServer = errors.New("there is no such server with a command or a url in knotrust.toml")

// Confiner starts a command in the sandbox, or not at all.
type Confiner interface {
	Command(s Server, env []string, stderr io.Writer) stdio.Start
}

// Options are what a door brings to a connection.
type Options struct {
	// Project says where sign-ins are kept, and which credentials a command must not get.
	// Unreviewed, which may be nil, can only add to the latter.
	Project, Unreviewed *config.Project
	// Sandbox is for a server that must be confined.
	Sandbox Confiner
	// Stderr gets what a command prints there, and Log a line for the operator.
	Stderr io.Writer
	Log    func(line string)
	// Mirrors and Throttle may be nil.
	Mirrors  *streamable.Mirrors
	Throttle jsonrpc.Throttle
}

// Dial returns the way to the server.
func (s Server) Dial(o Options) (jsonrpc.Dial, error) {
	if s.URL != "" {
		return s.dialURL(o)
	}
	if len(s.Command) == 0 {
		return nil, ErrNoServer
	}
	env := Environment(o.Project.Config, os.Environ(), s.PassEnv)
	if o.Unreviewed != nil {
		env = Environment(o.Unreviewed.Config, env, s.PassEnv)
	}
	if s.Sandbox {
		return stdio.Dial(o.Sandbox.Command(s, env, o.Stderr), o.Throttle), nil
	}
	return stdio.Dial(stdio.Command(s.Command, s.Dir, env, o.Stderr), o.Throttle), nil
}

func (s Server) dialURL(o Options) (jsonrpc.Dial, error) {
	if s.Sandbox {
		return nil, errors.New("only a server that knotrust starts can be confined, not one with a URL")
	}
	endpoint, err := s.Endpoint(o.Project)
	if err != nil {
		return nil, err
	}
	if o.Mirrors == nil {
		o.Mirrors = new(streamable.Mirrors)
	}
	return streamable.Dial(endpoint, streamable.Options{Mirrors: o.Mirrors, Throttle: o.Throttle, Log: o.Log}), nil
}

// Endpoint returns the address of a server with a URL. It has an account unless
// its headers authorize it.
func (s Server) Endpoint(p *config.Project) (*streamable.Endpoint, error) {
	endpoint, err := streamable.NewEndpoint(s.URL, s.Headers, os.LookupEnv)
	if err != nil || endpoint.Authorized() {
		return endpoint, err
	}
	endpoint.Account = &oauth.Account{State: p.State, Name: s.Name, URL: endpoint.URL, Settings: s.OAuth, Remedy: s.LoginCommand()}
	return endpoint, nil
}

// LoginCommand returns what a person runs to sign in to the server.
func (s Server) LoginCommand() string {
	command := "knotrust login " + shellWord(s.Name)
	if s.NameTaken {
		return command + " --url URL, with the URL that wrap was given" // that may hold a credential
	}
	if s.AtGateway {
		return command + " (where the gateway runs)"
	}
	return command
}

func shellWord(name string) string {
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.") == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// Probe returns nil if a server with a URL lists its tools to knotrust. The error
// matches [oauth.ErrSignIn] if the server wants a sign-in first.
func Probe(ctx context.Context, p *config.Project, s Server) error {
	dial, err := s.dialURL(Options{Project: p, Log: func(string) {}})
	if err != nil {
		return err
	}
	err = pin.Reach(ctx, dial)
	refusal, answered := errors.AsType[*jsonrpc.Error](err)
	if answered && refusal.Code == jsonrpc.CodeSignIn {
		return fmt.Errorf("%w%s", oauth.ErrSignIn, strings.TrimPrefix(refusal.Error(), oauth.ErrSignIn.Error()))
	}
	return err
}
