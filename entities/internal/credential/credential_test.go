package credential_test

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/entities/internal/credential"
)

func TestInSettings(t *testing.T) {
	for _, text := range []string{
		"export AWS_SECRET_ACCESS_KEY='CANARY/abc'",
		"export DB_PASS=CANARY\r\n",
		"export STRIPE_KEY=CANARY",
		"PASSWORD=123456",
		"export REDIS_URL=redis://:CANARY@localhost:6379",
		"_auth = Q0FOQVJZ",
		"npmAuthToken: CANARY",
		"\textraheader = AUTHORIZATION: basic Q0FOQVJZ",
		"url = https://" + strings.Repeat("c4", 20) + "@example.org/a/b",
		`{"args":["--token=CANARY"]}`,
		`{"headers":{"X-Api-Key": "CANARY"}}`,
		`{"url":"https://example.org/mcp?api_key=CANARY"}`,
		`{"allow":["Bash(API_TOKEN=\"CANARY\" make:*)"]}`,
		"GH=ghp_" + strings.Repeat("a1B", 12),
	} {
		if !credential.InSettings([]byte(text)) {
			t.Errorf("no credential was found in %s", text)
		}
	}
	for _, text := range []string{
		"",
		"export TOKEN=\"$(op read op://a/b)\"",
		"export API_KEY=\nexport PORT=3000",
		"export GOOGLE_APPLICATION_CREDENTIALS=~/keys/a.json",
		"# The token comes from the keychain.",
		"always-auth=true\nauth-type=legacy",
		"[credential]\n\thelper = store\n[user]\n\tsigningkey = 0A46826A\n[branch \"fix-token\"]\n\tremote = origin",
		"url = git@example.org:a/b.git\nurl = https://dev@example.org/a/b",
		`{"env":{"GITHUB_TOKEN":"${GITHUB_TOKEN}","API_KEY":"<your key>","MAX_THINKING_TOKENS":"10000"}}`,
		`{"args":["-e","GITHUB_TOKEN","ghcr.io/example/server"]}`,
		`{"apiKeyHelper":"/bin/key","security":{"auth":{"selectedType":"oauth-personal"}}}`,
		`{"deny":["Read(./.env)","Bash(gh secret:*)","Bash(gh auth token:*)"]}`,
		`bearer_token_env_var = "EXAMPLE_TOKEN"`,
	} {
		if credential.InSettings([]byte(text)) {
			t.Errorf("a credential was found in %s", text)
		}
	}
}

func TestCodeThatSpeaksOfCredentialsHoldsNone(t *testing.T) {
	const source = `package secrets
const header = "-----BEGIN RSA PRIVATE KEY-----"
const tokenKey = "token"
func load(password string) { secret := vault.Read(path2); cfg.Token = "keychain-service" }`
	if credential.InSource([]byte(source)) || credential.IsKey([]byte(source)) {
		t.Error("a credential was found")
	}
}

func FuzzInSettings(f *testing.F) {
	f.Add(`token=CANARY "--secret", "x" https://u:p@h`)
	f.Fuzz(func(t *testing.T, text string) {
		if !credential.InSettings([]byte(text + "\n\n#\nAPI_TOKEN=ghp_" + strings.Repeat("a1B", 12) + "\n")) {
			t.Errorf("%q hides the token after it", text)
		}
	})
}
