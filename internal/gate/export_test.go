package gate

import "github.com/knotrust/knotrust/internal/store"

// Log lets tests tamper with what no door can reach.
func (g *Gate) Log() *store.Store { return g.store }
