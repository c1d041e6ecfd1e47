package inbox

import (
	"crypto/subtle"
	"errors"
	"net/http"

	"github.com/knotrust/knotrust/internal/gate"
	"github.com/knotrust/knotrust/internal/upstream/address"
)

// Personal serves the inbox on a loopback address to the one approver who knows token.
func Personal(g *gate.Gate, approver, token string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/{$}", http.RedirectHandler(Prefix, http.StatusFound))
	mux.Handle(Prefix, Handler(g, func(r *http.Request) (Approver, error) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			return Approver{}, errors.New(`wrong token: each run of "knotrust ui" prints a link with a new one`)
		}
		return Approver{Name: approver, personal: true}, nil
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case !address.Loopback(r.Host): // a site whose name was pointed at this machine
			fail(w, errors.New("the Host is not a loopback address"), http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			fail(w, errors.New("the request comes from another origin"), http.StatusForbidden)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}
