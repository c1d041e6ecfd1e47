package oauth

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/crypto/ssh"

	"github.com/knotrust/knotrust/internal/config"
	"github.com/knotrust/knotrust/internal/text/textfile"
)

// The ways in which a client proves itself.
const (
	byNothing = "none"
	byBasic   = "client_secret_basic"
	byPost    = "client_secret_post"
	byKey     = "private_key_jwt"
)

// client is knotrust as one authorization server knows it.
type client struct {
	ID     string `json:"id"`
	Method string `json:"method"`
	Secret string `json:"secret,omitempty"`
	// KeyFile holds its private key.
	KeyFile string `json:"key_file,omitempty"`
	// Port is where the browser returned to.
	Port int `json:"port,omitempty"`
	// Reusable says that the next sign-in may use it again, up to Expires if that is set.
	Reusable bool      `json:"reusable,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	// Registered says that knotrust registered it, with these scopes.
	Registered bool     `json:"registered,omitempty"`
	Scopes     []string `json:"scopes,omitempty"`
}

// chooseClient returns the client to sign in as. old is the last sign-in, and port
// is where the browser will return to.
func chooseClient(ctx context.Context, w *web, p *provider, settings config.OAuth, old *login, port int, scopes []string) (client, error) {
	last, sameProvider := old.Client, sameIssuer(old.Issuer, p.Issuer)
	stillGood := last.Reusable && sameProvider && (last.Expires.IsZero() || time.Now().Before(last.Expires))
	switch {
	case settings.ClientID != "" && settings.ClientID == last.ID && !sameProvider && settings.Issuer == "":
		return client{}, fmt.Errorf("the client %q belongs to %q, and the server now names %.200q; if that is right, name it with --issuer",
			last.ID, old.Issuer, p.Issuer)
	case settings.ClientID != "":
		return madeBeforehand(p, settings, port)
	case settings.ClientMetadata != "" && p.ClientIDMetadataDocumentSupported:
		return client{ID: settings.ClientMetadata, Method: byNothing, Port: port, Reusable: true}, nil
	case stillGood && (!last.Registered || last.Port == port && covers(last.Scopes, scopes)):
		return last, nil
	case p.RegistrationEndpoint == "":
		return client{},
			fmt.Errorf("%.200q takes only clients that were registered beforehand; register one there, and give --client-id", p.Issuer)
	}
	return register(ctx, w, p, port, scopes)
}

func madeBeforehand(p *provider, settings config.OAuth, port int) (client, error) {
	secret, err := config.Expand(settings.ClientSecret, os.LookupEnv)
	if err != nil {
		return client{}, fmt.Errorf("the client's secret: %w", err)
	}
	c := client{ID: settings.ClientID, Secret: strings.TrimSpace(secret), KeyFile: settings.PrivateKey, Port: port, Reusable: true}
	switch {
	case c.KeyFile != "":
		c.Method = byKey
	case c.Secret != "":
		c.Method = p.firstSupported(byBasic, byPost)
	default:
		c.Method = byNothing
	}
	return c, nil
}

// firstSupported returns one of the methods, or else the one that RFC 8414 assumes.
func (p *provider) firstSupported(methods ...string) string {
	for _, method := range methods {
		if slices.Contains(p.TokenEndpointAuthMethodsSupported, method) {
			return method
		}
	}
	return byBasic
}

func register(ctx context.Context, w *web, p *provider, port int, scopes []string) (client, error) {
	wish := &oauthex.ClientRegistrationMetadata{
		ClientName: "knotrust", ApplicationType: "native", RedirectURIs: []string{returnAddress(port)},
		GrantTypes: []string{grantCode}, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: byNothing,
	}
	if len(p.TokenEndpointAuthMethodsSupported) > 0 {
		wish.TokenEndpointAuthMethod = p.firstSupported(byNothing, byBasic, byPost)
	}
	if len(p.GrantTypesSupported) == 0 || slices.Contains(p.GrantTypesSupported, grantRefresh) {
		wish.GrantTypes = append(wish.GrantTypes, grantRefresh)
	}
	// Some servers hold a client to the scopes that it registers, and others refuse any that they do not list.
	if covers(p.ScopesSupported, scopes) {
		wish.Scope = strings.Join(scopes, " ")
	}
	made, err := oauthex.RegisterClient(ctx, p.RegistrationEndpoint, wish, w.client())
	if err != nil {
		cause, _, _ := strings.Cut(withoutURL(err).Error(), "{") // the response may hold the client's secret
		return client{},
			fmt.Errorf("registering at %.200q: %.300s; a client that was registered beforehand goes in --client-id", p.Issuer, cause)
	}
	c := client{
		ID: made.ClientID, Secret: made.ClientSecret, Method: cmp.Or(made.TokenEndpointAuthMethod, wish.TokenEndpointAuthMethod),
		Port: port, Reusable: true, Expires: made.ClientSecretExpiresAt, Registered: true, Scopes: scopes,
	}
	if c.Secret == "" {
		c.Method = byNothing
	} else if made.TokenEndpointAuthMethod == "" && !slices.Contains(p.TokenEndpointAuthMethodsSupported, c.Method) {
		c.Method = byBasic
	}
	return c, nil
}

// assertion proves the client's key to an issuer, as in RFC 7523.
func (c client) assertion(issuer string) (string, error) {
	text, err := textfile.Read(c.KeyFile, maxBody)
	if err != nil {
		return "", err
	}
	key, err := ssh.ParseRawPrivateKey(text) // it reads each of the PEM forms
	if err != nil {
		return "", fmt.Errorf("%s: %w", c.KeyFile, err)
	}
	signing := jose.SigningKey{Key: key}
	switch key := key.(type) {
	case *rsa.PrivateKey:
		signing.Algorithm = jose.RS256
	case *ecdsa.PrivateKey:
		signing.Algorithm = map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[key.Params().BitSize]
	case ed25519.PrivateKey:
		signing.Algorithm = jose.EdDSA
	default:
		return "", errors.New("the key must be an RSA, ECDSA or Ed25519 key in PKCS #8")
	}
	signer, err := jose.NewSigner(signing, nil)
	if err != nil {
		return "", err
	}
	now := time.Now()
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: c.ID, Subject: c.ID, Audience: jwt.Audience{issuer}, ID: rand.Text(),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(time.Minute)),
	}).Serialize()
}
