package redact

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/internal/text/rawjson"
)

// In these texts «…» marks each secret.
var texts = []string{
	`DB_PASS=«CANARY» make seed`,
	`export PGPASSWORD='«two words»'; psql`,
	`API_KEY="«a\"b»" STRIPE_KEY=«x»&&ls`,
	"TOKEN=«abc»\r\nHOME=/root\r\n",
	`https://u:«CANARY»@example.org/a@b`,
	`postgres://u:«p@ss»@db:5432/x`,
	`https://«0123456789abcdef0123456789»@example.org`,
	`https://example.org/?a=1&access_token=«CANARY»&sig=«x»#top`,
	`curl -H 'Authorization: Bearer «CANARY»' -H "X-Api-Key: «CANARY»" example.org`,
	`curl -H "Cookie: «a=1; b=2»" -u me:«CANARY» example.org`,
	`tool --password «CANARY» --token=«CANARY» --verbose`,
	`{"h":{"X-Api-Key":"«CANARY»"},"clientSecret": "«x»"}`,
	`{"text":"{\"password\":\"«CANARY»\"}\nDB_PASS=«x»\nA=1"}`,
	"db:\n  password: «hunter»\n  port: 1",
	"aws_secret_access_key = «wJalr/K7MDENG+bPx»",
	`password := "«x»"`,
	"key «ghp_" + strings.Repeat("a1", 18) + "», «AKIA" + strings.Repeat("A2", 8) + "».",
	"«eyJhbGciOiJFZERTQSJ9.eyJ2IjoxfQ.c2lnbmF0dXJl».",
	"-----BEGIN OPENSSH PRIVATE KEY-----«\nb3Blbn\n»-----END OPENSSH PRIVATE KEY-----\nafter",
	"-----BEGIN RSA PRIVATE KEY-----«\ncut short»",

	`aws configure set aws_secret_access_key «wJalr/K7MDENG» --profile dev`,
	`npm config set //registry.example.org/:_authToken «CANARY»; git config --global sendemail.smtpPass '«a b»'`,
	"ENV DB_PASSWORD «hunter2»\nset -gx API_TOKEN «x-1»",
	`gh secret set K --body "«two words»" --repo a/b && gh secret set L -b«CANARY»`,
	"gh -R a/b secret set K \\\n  --body='«CANARY»'",
	`echo «CANARY» | docker login -u dev --password-stdin`,
	`printf '%s\n' "«CANARY»" | base64 -d | sudo -S true`,
	`gh auth login --with-token <<< '«CANARY»'`,
	"docker secret create db - <<'EOF'\n«CANARY»\nEOF\nls",
	`psql -c "ALTER USER u PASSWORD '«it''s»'"`,
	`psql -c 'create role u with login password '\''«CANARY»'\'';'`,
	`CREATE USER 'u'@'%' IDENTIFIED WITH mysql_native_password BY '«CANARY»'; ALTER USER v IDENTIFIED BY «tiger»;`,
	`vault login -no-print «s.CANARY»; vault login «hunter»; vault kv put secret/app db=«CANARY» other=@file`,
	`curl -sS -b 'session=«abc; theme=dark»' -udev:«CANARY» example.org`,
	`curl -d x https://hooks.slack.com/services/«T0/B0/CANARY»`,
	`https://discord.com/api/webhooks/«1234567890/` + strings.Repeat("aB3_", 17) + `»?wait=true`,
	`https://hooks.slack.com:443/services/«T0/B0/CANARY»`,
	`https://chat.example.org/hooks/«xq1wz9rk3fgh7jmbp5ntc8dyoa».`,
	`https://api.telegram.org/bot123456789:«AA` + strings.Repeat("x1Y", 11) + `»/sendMessage`,
	`sh -c "docker exec db /usr/bin/mongosh -u root -p «CANARY»" && ls`,
	`{"command":"mongosh -p \"«CANARY»\" db","next":"x"}`,
	`kubectl create secret generic db --from-literal=url=«CANARY» --from-literal user=«x»`,
	`openssl pkcs12 -passin pass:«CANARY» -passout file:pw; unzip -P «CANARY» a.zip; htpasswd -b file dev «CANARY»`,
	"env:\n- name: DB_PASSWORD\n  value: «CANARY»\n- name: HOST\n  value: db",
	"    12\t- name: API_TOKEN\r\n    13\t  value: \"«two words»\"\r\n",
	`[{"Name": "/app/db/password", "Type": "SecureString", "Value": "«CANARY»"}]`,
	`<add key="ApiKey" value="«CANARY»"/><property><name>db.password</name><value>«CANARY»</value></property>`,
	"users:\n- user:\n    client-certificate-data: TUlJ\n    client-key-data: «TUlJRQ==»",
	"<server><password>«two words»</password><x:Secret a='b'>\n «CANARY»\n</x:Secret><token><![CDATA[«<x>»]]></token></server>",
	`Server=db;Uid=u;Pwd=«CANARY»;Encrypt=yes`,
	`Driver=x; Password=«a b&c»;PWD={«a;b»};`,
	"machine example.org login dev password «CANARY»\nmachine b.example.org\n  login dev\n  password «hunter»\n" +
		"default login a password «b»",
	"     1\tmachine example.org\n     2\tlogin dev\n     3\tpassword «hunter»\n",
	"port 6379\nrequirepass «hunter2»\n",
	"db.example.org:5432:app:dev:«CANARY»\n",
	"apiVersion: v1\ndata:\n  url: «cG9zdGdyZXM=»\n  other: |\n    «a\n    b»\nkind: Secret\nmetadata:\n  name: db",
	"password: >-\n  «CANARY»\nport: 1",
	`os.environ["API_KEY"] = "«CANARY»"; define('DB_PASSWORD', '«CANARY»');`,
	"tls.key: «LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQpNSUlF+cEFJQkFB/0NBUUVB»\nSIGNING_KEY_B64=«x» DB_PASSWORD_PROD=«x»",
	"«dp.st.dev." + strings.Repeat("a1", 20) + "» and «glsa_" + strings.Repeat("a1", 16) + "_0123abcd».",
	`key «acme_live_Kx7Tq2Lm9Zr4Wb8Nc3Vd6Yf1Hs5Jg0Pu», or TOKEN='«a''b»'`,
	`const apiKey = process.env.MAIL || '«46cebd38c59ac222e6cf991581411eaf»'`,
	"credentials {\n  username 'dev'\n  password '«hunter»'\n}",

	`toolu_01A09q90qw90lq917835lq9x x509_VerifyOptionsWithExtendedKeyUsage256 {"token_count":1,"sha":"46cebd38c59ac222e6cf991581411eaf"}`,
	`aws configure set region eu-west-1; set password for the user; gh pr create --body "fix the token"`,
	`echo "$TOKEN" | docker login --password-stdin; echo done | tee log; echo no || gh auth login`,
	`vault login -method=oidc role=dev; curl -b cookies.txt example.org; mongosh --port 27017; mkdir -p a`,
	`openssl req -new -key ca.key; vault login -path=ldap`,
	"The file identified by 'name' is read, and the password must be long.",
	"- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db-secret\n      key: password\n- name: A\n  value: b",
	"kind: ConfigMap\ndata:\n  url: postgres\n",
	`usage: login <user> <password> [<host>]; <password>${env.PASS}</password>`,
	`https://example.org/docs/webhooks/validating-webhook-deliveries https://api.example.org/repos/a/b/hooks/123456`,
	`PWD=C:\src pwd=$(pwd) pick(["password", "email"])`,
	`echo "" | sudo -S true`,
	"type User struct {\n\tPassword string\n}",
	``,
	`go test ./... -run TestToken`,
	`--- PASS: TestX (0.00s)`,
	`PWD=/home/me max_tokens=5 bypass=1 nextPageToken=abc`,
	`TOKEN=$(cat file) PASSWORD="$PASSWORD" curl -H "Authorization: Bearer $TOKEN"`,
	`token = lexer.next()`,
	`password: string;`,
	`if token == nil || secret==x {`,
	`unexpected token: found a brace`,
	`docker run -u 1000:1000 image; git push -u origin main; psql --no-password db`,
	`ssh://git@example.org/a https://example.org:8080/a@b`,
	`npm_config_registry_of_a_rather_long_name sk-learn-is-a-library-for-python`,
	"-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----",
	`arn:aws:secretsmanager:eu-west-1:1:secret:name`,
}

func TestText(t *testing.T) {
	for _, marked := range texts {
		parts := strings.Split(strings.ReplaceAll(marked, "»", "«"), "«")
		in := strings.Join(parts, "")
		for i := 1; i < len(parts); i += 2 {
			parts[i] = Mark
		}
		want := strings.Join(parts, "")
		if got, count := Text(in); got != want || count != len(parts)/2 {
			t.Errorf("Text(%q)\n got %q, %d\nwant %q, %d", in, got, count, want, len(parts)/2)
		}
		if again, count := Text(want); count != 0 {
			t.Errorf("Text(%q) redacts again: %q", want, again)
		}
	}
}

func TestArguments(t *testing.T) {
	long := strings.Repeat("é", 10000)
	for _, tc := range []struct {
		in, want string
		changed  []string
	}{
		{`{"n": 49.0, "s":"\u00e9"}`, `{"n": 49.0, "s":"\u00e9"}`, nil},
		{
			`{"h":{"X-Api-Key":"CANARY"},"a/b":["https://u:CANARY@example.org"]}`,
			`{"h":{"X-Api-Key":"[redacted]"},"a/b":["https://u:[redacted]@example.org"]}`, []string{"/h/X-Api-Key", "/a~1b/0"},
		},
		{
			`{"credentials":{"a":["CANARY",true]},"password":1234}`, `{"credentials":{"a":["[redacted]",true]},"password":0}`,
			[]string{"/credentials/a/0", "/password"},
		},
		{
			`["--token","CANARY","x",{"name":"DB_PASS","value":"CANARY"}]`,
			`["--token","[redacted]","x",{"name":"DB_PASS","value":"[redacted]"}]`, []string{"/1", "/3/value"},
		},
		{`{"argv":["mongosh","-p","CANARY","db"]}`, `{"argv":["mongosh","-p","[redacted]","db"]}`, []string{"/argv/2"}},
		{`{"a":{"TOKEN=1":1,"TOKEN=2":2}}`, `{"a":{"TOKEN=[redacted]#0":1,"TOKEN=[redacted]#1":2}}`, []string{"/a"}},
		{`{"token":"CANARY","token":"CANARY"}`, `"{\"token\":\"[redacted]\",\"token\":\"[redacted]\"}"`, []string{""}},
		{`{"token":"CANARY`, `"{\"token\":\"[redacted]"`, []string{""}},
		{`{"content":"` + long + `","path":"a"}`, `{"content":"` + long[:6144] + `…[13856 more bytes]","path":"a"}`, []string{"/content"}},
		{
			`{"a":[1` + strings.Repeat(",1", 9000) + `],"path":"a"}`, `{"a":[1` + strings.Repeat(",1", 1023) + `],"path":"a"}`,
			[]string{"/a"},
		},
	} {
		got, changed := Arguments(json.RawMessage(tc.in))
		if diff := cmp.Diff(tc.want, string(got)) + cmp.Diff(tc.changed, changed); diff != "" {
			t.Errorf("%.60s (-want +got):\n%s", tc.in, diff)
		}
	}
}

func TestVisible(t *testing.T) {
	in := "a\x1b[2K\r\n\tb\u202ec\u200b\u00a0\U000e0041\xffé日"
	if got, want := Visible(in), `a\u{1b}[2K\r\n\tb\u{202e}c\u{200b}\u{a0}\u{e0041}\xffé日`; got != want {
		t.Errorf("Visible = %s, want %s", got, want)
	}
	if got, want := VisibleLines("a\r\n\tb\u202e"), "a\\r\n\tb\\u{202e}"; got != want {
		t.Errorf("VisibleLines = %q, want %q", got, want)
	}
}

func FuzzArguments(f *testing.F) {
	for _, text := range texts {
		f.Add(text)
		f.Add(fmt.Sprintf(`{"a":[%s]}`, rawjson.Quote(text)))
	}
	f.Add(strings.Repeat("[", 9000) + strings.Repeat("]", 9000))
	f.Fuzz(func(t *testing.T, in string) {
		out, changed := Arguments(json.RawMessage(in))
		if in != "" && !jsontext.Value(out).IsValid() || len(out) > 2*maxArguments || (string(out) == in) != (changed == nil) {
			t.Errorf("Arguments(%q) = %q, %q", in, out, changed)
		}
	})
}

func FuzzText(f *testing.F) {
	for _, text := range texts {
		f.Add(strings.NewReplacer("«", "", "»", "").Replace(text))
	}
	f.Fuzz(func(t *testing.T, in string) {
		if out, count := Text(in); count > strings.Count(out, Mark) || count == 0 && out != in {
			t.Errorf("Text(%q) = %q, %d", in, out, count)
		}
		Words(strings.Split(in, " "))
	})
}

// Text is often cut short before it gets here.
func TestEveryStartOfATextIsRead(t *testing.T) {
	for _, marked := range texts {
		in := strings.NewReplacer("«", "", "»", "").Replace(marked)
		for i := range len(in) {
			for _, part := range []string{in[:i], in[i:]} {
				if out, count := Text(part); count == 0 && out != part {
					t.Errorf("Text(%q) = %q", part, out)
				}
			}
		}
	}
}

func TestSplicedTextsAreRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	piece := func() string {
		if random.IntN(4) == 0 {
			return []string{`"`, `'`, `\`, `\"`, "\n", " ", "=", ":", "|", "<", ">", ";", "$"}[random.IntN(13)]
		}
		text := strings.NewReplacer("«", "", "»", "").Replace(texts[random.IntN(len(texts))])
		if random.IntN(2) == 0 {
			text = text[random.IntN(len(text)+1):]
		}
		return text[:random.IntN(len(text)+1)]
	}
	for range 20_000 {
		in := piece() + piece() + piece() + piece()
		if out, count := Text(in); count == 0 && out != in {
			t.Errorf("Text(%q) = %q", in, out)
		}
		Words(strings.Split(in, " "))
	}
}

func BenchmarkText(b *testing.B) {
	text := strings.Repeat("func (s *Server) handle(name string) error { return s.routes[name].Run(ctx) }\n", 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		Text(text)
	}
}
