package gateway

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/knotrust/knotrust/internal/gateway/identity"
)

// burstSeconds is how many seconds' worth of requests may come at once.
const burstSeconds = 2

// owner is what sessions and rates belong to. It outlasts a token.
type owner struct{ person, agent string }

func ownerOf(who *identity.Caller) owner { return owner{who.By, who.Agent} }

// rates limits each caller's requests.
type rates struct {
	perSecond int
	mu        sync.Mutex
	buckets   map[owner]*rate.Limiter
}

func (r *rates) allow(who *identity.Caller, n int) bool {
	if r.perSecond == 0 {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buckets == nil {
		r.buckets = map[owner]*rate.Limiter{}
	}
	bucket := r.buckets[ownerOf(who)]
	if bucket == nil {
		bucket = rate.NewLimiter(rate.Limit(r.perSecond), burstSeconds*r.perSecond)
		r.buckets[ownerOf(who)] = bucket
	}
	return bucket.AllowN(time.Now(), n)
}

// sweep forgets the buckets that are as full as a new one.
func (r *rates) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.buckets, func(_ owner, b *rate.Limiter) bool { return b.Tokens() >= float64(b.Burst()) })
}
