package audit_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

// The lines are only judged.
func TestSecretsInCommandsReachNeitherTheLogNorNotify(t *testing.T) {
	t.Parallel()
	w := testenv.New(t)
	w.Configure("[approvals]\nnotify = [\"sh\", \"-c\", \"cat >> ../notified\"]")
	lines := []string{
		`aws configure set aws_secret_access_key CANARY`,
		`gh secret set K --body CANARY`,
		`echo CANARY | docker login -u dev --password-stdin`,
		`printf '%s' 'CANARY' | gh auth login --with-token`,
		`psql -c "ALTER USER u PASSWORD 'CANARY'"`,
		`vault login CANARY`,
		`curl -b session=CANARY https://example.org/`,
		`curl -d hello https://hooks.slack.com/services/T0/B0/CANARY`,
		`mongosh -u dev -p CANARY`,
		`sh -c 'mongosh -p CANARY'`,
	}
	for i, line := range lines {
		command, err := json.Marshal(strings.ReplaceAll(line, "CANARY", fmt.Sprint("CANARY", i)))
		must(t, err)
		w.Pipe(fmt.Sprintf(`{"tool_name":"Bash","tool_input":{"command":%s}}`, command), "hook", "codex", "--hold", "0s")
	}
	if got := len(listed(w, "--kind", "decision")); got != len(lines) {
		t.Fatalf("%d of %d calls were recorded", got, len(lines))
	}
	notified := w.Read("../notified")
	for line := range strings.Lines(w.Must("audit", "export") + notified) {
		if strings.Contains(line, "CANARY") {
			t.Errorf("a secret is in: %s", line)
		}
	}
}
