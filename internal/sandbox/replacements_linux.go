package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

var errReplacement = errors.New("it would make git read one commit for another")

// replacesNoCommit refuses packed references that hold a new replacement. A loose one is no bookkeeping.
func (p *policy) replacesNoCommit(changes []broker.Change) bool {
	at := slices.IndexFunc(changes, func(c broker.Change) bool {
		writes := c.Operation == broker.Create || c.Operation == broker.Overwrite
		return writes && filepath.Base(c.Real) == "packed-refs" && p.isGitsBookkeeping(c)
	})
	if at < 0 {
		return true
	}
	err := errInPlace
	if draft := movedBefore(changes, at); draft != "" {
		err = checkPackedRefs(draft, changes[at].Real)
	}
	if err != nil {
		p.report.fail(model.WriteFiles, p.idOf(changes[at].Real), model.Forbidden, err)
	}
	return err == nil
}

func checkPackedRefs(draft, to string) error {
	if err := settle(draft); err != nil {
		return err
	}
	text, err := readExactly(draft)
	if err != nil {
		return err
	}
	before, _ := os.ReadFile(to) // there may be none
	for line := range strings.Lines(string(text)) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.Contains(name, "refs/replace/") || strings.Contains(string(before), line) {
			continue
		}
		if loose, _ := os.ReadFile(filepath.Join(filepath.Dir(to), name)); strings.TrimSpace(string(loose)) != id {
			return errReplacement
		}
	}
	return nil
}
