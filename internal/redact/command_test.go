package redact

import (
	"strings"
	"testing"
)

func TestWordsLoseTheirSecretsAndNothingElse(t *testing.T) {
	for line, want := range map[string]string{
		"curl|-H|Authorization: Bearer CANARY|-X|DELETE": "curl -H Authorization: Bearer # -X DELETE",
		"http|Cookie:|a=CANARY|delete":                   "http Cookie: # delete",
		"frob|--token|CANARY|status":                     "frob --token # status",
		"curl|-s|-u|dev:CANARY|example.org":              "curl -s -u dev:# example.org",
		"mysql|-u|root|-pCANARY|db":                      "mysql -u root -p# db",
		"mysql|-p|db":                                    "mysql -p db",
		"sshpass|-p|CANARY|ssh|host":                     "sshpass -p # ssh host",
		"docker|login|-u|dev|-p|CANARY":                  "docker login -u dev -p #",
		"redis-cli|-a|CANARY|ping":                       "redis-cli -a # ping",
		"frob|--token|CANARY|a|--password|CANARY":        "frob --token # a --password #",
		"aws|configure|set|aws_secret_access_key|CANARY": "aws configure set aws_secret_access_key #",
		"gh|secret|set|K|-R|a/b|--body|CANARY":           "gh secret set K -R a/b --body #",
		"sudo|/usr/bin/mongosh|-u|dev|-p|CANARY|db":      "sudo /usr/bin/mongosh -u dev -p # db",
		"vault|login|CANARY":                             "vault login #",
		"curl|-b|a=CANARY|example.org":                   "curl -b a=# example.org",
		"psql|-c|ALTER USER u PASSWORD 'CANARY'":         "psql -c ALTER USER u PASSWORD '#'",
		"mkdir|-p|src":                                   "mkdir -p src",
	} {
		if got := Words(strings.Split(line, "|")); got != strings.ReplaceAll(want, "#", Mark) {
			t.Errorf("%s: got %s", line, got)
		}
		if got, _ := Text(strings.ReplaceAll(line, "|", " ")); strings.Contains(got, "CANARY") {
			t.Errorf("%s: as text, got %s", line, got)
		}
	}
}
