package gate

import (
	"log/slog"
	"time"

	"github.com/knotrust/knotrust/internal/gate/judge"
	"github.com/knotrust/knotrust/internal/store"
)

// retain has the log pruned as trusted rules say. It acts once for each snapshot.
func (g *Gate) retain(rules *judge.Rules) {
	if g.storesNothing() || g.retained.Swap(rules) == rules {
		return
	}
	archive, err := rules.Audit.ArchiveDir(rules.Dir)
	if err != nil {
		slog.Warn("the audit log is not pruned", "error", err)
		g.store.Retain(store.Retention{})
		return
	}
	g.store.Retain(store.Retention{Keep: time.Duration(rules.Audit.Keep), Archive: archive, Trusted: rules.ReplicaKeys()})
}
