package shell

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/testenv"
)

func TestPublishingAsksAndSaysWhy(t *testing.T) {
	lines := []string{"npm publish", "cargo publish", "pnpm dlx cowsay"}
	for i, got := range judge(testenv.Pair(t), lines) {
		if got.Outcome != audit.Ask || !strings.Contains(got.Message, "can do more than its words show") {
			t.Errorf("%s: %s: %s", lines[i], got.Outcome, got.Message)
		}
	}
}
