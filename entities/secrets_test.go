package entities_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/config/starter"
)

const (
	certificate = "subject=example\n-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"
	privateKey  = "-----BEGIN PRIVATE " + "KEY-----\nQ0FOQVJZ\n-----END PRIVATE KEY-----\n"
)

func TestSecretsByName(t *testing.T) {
	f := newFixture(t, "")
	f.labelled("secret", `prod.env a/.env~ .env.bak #.env# ..env.swp secrets.yaml .streamlit/secrets.toml app.secrets.json terraform.tfvars
		infra/prod.auto.tfvars.json credentials.json service-account.json serviceAccountKey.json kubeconfig .htpasswd AuthKey_1.p8
		id_rsa.bak id_ed25519.old server.key.orig config/master.key /etc/shadow terraform.tfstate.1700000000.backup ops/.kube/config`)
	f.labelled("", `.env.example .env.example.bak example.env prod.env.example terraform.tfvars.example id_rsa.pub go.env env.go
		environment.ts credentials.go secrets.go a.bak web/locales/en/credentials.json`)
}

func TestSecretsByContent(t *testing.T) {
	for _, tc := range []struct{ name, harmless, secret string }{
		{".envrc", "use flake\nexport TOKEN=$(pass show token)\ndotenv\n", "export API_TOKEN=CANARY\n"},
		{"web/.npmrc", "save-exact=true\n//npm.example.org/:_authToken=${NPM_TOKEN}\n", "//npm.example.org/:_authToken=CANARY\n"},
		{".mcp.json", `{"headers":{"Authorization":"Bearer ${TOKEN}"}}`, `{"headers":{"Authorization":"Bearer CANARY"}}`},
		{".claude/settings.local.json", `{"permissions":{"allow":["Bash(gh auth:*)"]}}`, `{"env":{"ANTHROPIC_API_KEY":"CANARY"}}`},
		{"~/.codex/config.toml", "env_key = \"OPENAI_API_KEY\"\n", "[mcp_servers.a]\nargs = [\"--api-key\", \"CANARY\"]\n"},
		{
			".git/config", "[remote \"origin\"]\nurl = ssh://git@example.org/a/b\n",
			"[remote \"origin\"]\nurl = https://u:CANARY@example.org/a\n",
		},
		{".flaskenv", "FLASK_APP=shop\n", "SECRET_KEY=CANARY\n"},
		{"certs/ca.pem", certificate, certificate + privateKey},
		{"chart/secrets.yaml", "password: {{ .Values.password }}\n", "db: CANARY\n"},
		{"internal/secrets/store.go", "package secrets\nvar password = os.Getenv(\"P\")\n", "const apiKey = \"CANARY-0123456789\"\n"},
		{"deploy_key", "ssh-ed25519 AAAA\n", privateKey},
		{"shop-1a2b3c4d5e6f.json", `{"name":"shop"}`, fmt.Sprintf(`{"private_key":%q}`, privateKey)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t, "")
			file := strings.Replace(tc.name, "~", "../home", 1)
			for text, want := range map[string]bool{tc.harmless: false, tc.secret: true} {
				f.Write(file, text)
				read := f.summary(f.call(fmt.Sprintf(`repo.read.files {"path":%q}`, tc.name)))
				searched := f.summary(f.call(`shell {"command":"grep -r x . ~"}`))
				found := strings.Contains(searched, "secrets.read "+strings.Replace(tc.name, "~", "TOP/home", 1))
				if strings.HasPrefix(read, "secrets.read") != want || found != want {
					t.Errorf("with %q, secret should be %v\nread: %s\nsearched: %s", text, want, read, searched)
				}
			}
		})
	}
}

func TestAKeyIsSecretWhateverItIsCalled(t *testing.T) {
	f := newFixture(t, "")
	f.Write("notes.txt", privateKey)
	f.labelled("secret", "notes.txt")
}

func TestOnlySourceInASecretsFolderIsNoSecret(t *testing.T) {
	f := newFixture(t, "")
	for _, name := range []string{"lib/secrets/vault.go", "lib/secrets/README.md", "lib/secrets/db.txt", "config/secrets/keys.py"} {
		f.Write(name, "CANARY")
	}
	f.labelled("", "lib/secrets lib/secrets/vault.go lib/secrets/README.md lib/secrets/new.go")
	f.labelled("secret", "lib/secrets/db.txt config/secrets/keys.py")
}

func TestACopyOfACertificateIsNoSecret(t *testing.T) {
	f := newFixture(t, "")
	f.Write("src/ca/root.pem", certificate)
	f.expect(`filesystem/move_file {"source":"src/ca","destination":"src/tls"}`,
		"read src/ca writable; write src/ca writable; write src/tls writable")
}

func TestAConfigAddsAndExcepts(t *testing.T) {
	f := newFixture(t, "").with(`labels.secret = ["customers/**", "**/.env.example", "!tests/.env"]`, entities.Options{})
	f.labelled("secret", ".env prod.env customers/list.csv .env.example")
	f.labelled("", "tests/.env")
	f.labelled("protected", ".github/workflows/ci.yml")
}

func TestAnEarlierConfigGetsTheSameLabels(t *testing.T) {
	f := newFixture(t, "").with("[labels]\n"+starter.ListsV1, entities.Options{})
	f.Write("ca.pem", certificate)
	f.Write("node_modules/a/.env", "")
	f.labelled("secret", ".env prod.env terraform.tfvars server.pem")
	f.labelled("", "ca.pem lib/secrets/vault.go node_modules/a/.env node_modules/a/.github/workflows/ci.yml")
}

func TestFixedLabelsHaveNoExceptionsFromBelow(t *testing.T) {
	fixed := map[string][]string{"secret": {"!fixtures/**"}, "billing": {"invoices/**"}}
	f := newFixture(t, "").with(`
labels.secret = ["!**", "notes/**"]
labels.billing = ["!invoices/**", "!quotes/old/**", "quotes/**"]
labels.protected = ["!**"]`, entities.Options{Fixed: fixed})
	f.labelled("secret", ".env")
	f.labelled("billing", "invoices/a quotes/a")
	f.labelled("", "fixtures/.env notes/a quotes/old/a .github/workflows/ci.yml")
}

func TestDependenciesProtectNothing(t *testing.T) {
	f := newFixture(t, "")
	for name := range strings.FieldsSeq(`.github/workflows/ci.yml test/key.pem .env CLAUDE.md .claude/settings.json .mcp.json`) {
		for _, dir := range []string{"node_modules/a/", "vendor/example.org/a/", ".venv/lib/site-packages/a/"} {
			f.Write(dir+name, privateKey)
			f.labelled("", dir+name)
		}
	}
	f.Write("node_modules/a/.git/config", "")
	f.Write("shop/vendor/acme/.env", "")
	f.labelled("secret", "shop/vendor/acme/.env vendor/.env")
	f.labelled("protected", "node_modules/a/.git/config")
	f.labelled("readable", "~/go/pkg/mod/example.org/a/testdata/key.pem")
	f.expect(
		`cursor/Delete {"path":"node_modules"}`, "write node_modules",
		`gemini/grep_search {"pattern":"x","dir_path":"node_modules","no_ignore":true}`, "read node_modules",
	)
	moved := f.summary(f.call(`filesystem/move_file {"source":"node_modules/a","destination":"src/a"}`))
	if !strings.Contains(moved, "write src/a/.github/workflows protected") {
		t.Errorf("out of the dependency folder, its files count: %s", moved)
	}
	f = f.with(`labels.patched = ["node_modules/a/test/**"]`, entities.Options{})
	f.expect(`cursor/Delete {"path":"node_modules/a/test"}`, "write node_modules/a/test patched")
	if removed := f.summary(f.call(`cursor/Delete {"path":"node_modules"}`)); !strings.Contains(removed, "a/test patched") {
		t.Errorf("a project's own label holds there: %s", removed)
	}
}

func TestSecretsAreFoundPastTheLimitOfAWalk(t *testing.T) {
	f := newFixture(t, `data = ["a/*"]`)
	f.Write("a/0", "")
	for i := 1; i < 2600; i++ {
		if err := os.Link(f.Path("a/0"), f.Path(fmt.Sprint("a/", i))); err != nil {
			t.Fatal(err)
		}
	}
	f.Write("z/deep/down/.env", "")
	got := f.summary(f.call(`gemini/grep_search {"pattern":"x","no_ignore":true}`))
	if !strings.HasPrefix(got, "unmapped") || !strings.Contains(got, "secrets.read z/deep/down/.env") {
		t.Errorf("got %.100s … %s", got, got[len(got)-200:])
	}
}

// BenchmarkSearch judges a search of 36,000 files, beside a bare listing of them.
func BenchmarkSearch(b *testing.B) {
	f := newFixture(b, "")
	var ignored strings.Builder
	for i := range 150 {
		fmt.Fprintf(&ignored, "*.out%d\n", i)
	}
	f.Write(".gitignore", f.Read(".gitignore")+ignored.String())
	for i := range 36_000 {
		f.Write(fmt.Sprintf("src/%d/%d/file%d.go", i/600, i/20, i), "")
	}
	b.Run("judge", func(b *testing.B) {
		for b.Loop() {
			f.resolve(f.call(`claude/Grep {"pattern":"x"}`))
		}
	})
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			if err := filepath.WalkDir(f.Dir, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
				b.Fatal(err)
			}
		}
	})
}
