package paths

import (
	"sync"

	"github.com/knotrust/knotrust/entities/internal/effect"
	"github.com/knotrust/knotrust/internal/model"
)

// Shielded returns a test, good for one call, of whether a real path has a label
// that keeps a program in the sandbox from writing it.
func (w *Workspace) Shielded() func(path string) bool {
	survey := sync.OnceValue(w.newSurvey)
	return func(path string) bool {
		t := survey().touch(place{real: path}, effect.Write)
		return t.Guarded || t.Has(model.Protected) || t.Has(model.Sensitive) || t.Has(model.Secret)
	}
}
