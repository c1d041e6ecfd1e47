package gate

import "context"

// Flush writes the results that wait for the log, and keeps trying until ctx ends.
func (g *Gate) Flush(ctx context.Context) error { return g.store.Flush(ctx) }
