package symbolic_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// grammar makes policies. A word such as <bool> stands for one of its lines. Most
// expressions have the right type, so that errors do not drown the rest.
var grammar = map[string][]string{
	"policy": {
		"<effect> (<principal>, <action>, <resource>) when { <bool> };",
		"<effect> (principal, action, resource) when { <bool> };",
		"<effect> (principal, action, resource) when { <bool> };",
		"<effect> (principal, action, resource) when { <bool> } unless { <bool> };",
	},
	"effect": {"permit", "permit", "forbid"},
	"principal": {
		"principal", "principal", "principal in <role>", `principal == Agent::"coder"`, "principal is Agent",
		"principal is Agent in <role>",
	},
	"action": {"action", "action", "action in <actionid>", "action == <actionid>", "action in [<actionid>, <actionid>, <actionid>]"},
	"resource": {
		"resource", "resource", "resource is <type>", "resource in <place>", "resource == <place>", "resource is <type> in <place>",
	},
	"actionid": {
		`Action::"tools.call"`, `Action::"shell.run"`, `Action::"billing/refund"`, `Action::"repo.write.files"`,
		`Action::"repo.read.files"`, `Action::"net.fetch"`, `Action::"shell.run.local"`, `Action::"git.push"`,
	},
	"role": {`Role::"admin"`, `Role::"code_writer"`},
	"type": {"Path", "Tool", "Command", "Url", "Repo", "Server", "Agent"},
	"place": {
		`Path::"."`, `Path::"/"`, `Path::"src"`, `Path::"src/"`, `Path::"src/app.go"`, `Path::"/etc"`, `Path::"sr"`, `Path::""`,
		`Label::"secret"`, `Label::"writable"`, `Label::"knotrust"`, `Label::"protected"`, `Label::"nothing"`,
		`Domain::"example.org"`, `Domain::"org"`, `Domain::"0.2.1"`, `Domain::"192.0.2.1"`, `Domain::"2001:db8::1"`,
		`Url::"https://example.org:443/"`, `Url::"http://[2001:db8::1]:80/a"`, `Url::"https://example.org/"`,
		`Url::"https://example.org:443/[redacted]"`,
		`Server::"billing"`, `Server::"other"`, `Server::"other/a"`, `Tool::"billing/refund"`, `Tool::"shell"`,
		`Repo::"github.com/acme/shop"`, `Repo::"gitlab.com/a/b/c"`, `Command::"ls src"`, `Resource::"note://a"`, `Prompt::"other/greet"`,
	},
	"bool": {
		"(<bool> && <bool>)", "(<bool> || <bool>)", "(<bool> || <bool>)", "!(<bool>)", "(if <bool> then <bool> else <bool>)",
		"<test>", "<test>", "<test>", "<test>", "<test>", "<test>",
	},
	"test": {
		"principal.approved", "principal.granted", "context.tool.mapped", "(principal in <role>)", "(principal in [<role>, <role>])",
		"(<subject> in <place>)", "(resource in <place>)", "(resource in [<place>, <place>, <place>])", "(<subject> == <place>)",
		"(<subject> is <type>)", "(<subject> is <type> in <place>)", "(action in <actionid>)", "(<subject> in <subject>)",
		"(<subject> in <set>)",
		"(resource has <attribute>)", "(context has input)", "(context has input && context.input has <key>)", "(<any> has <key>)",
		"(<string> like <pattern>)", "(<string> like <pattern>)", "(<string> == <string>)", "(<any> == <any>)", "(<any> != <any>)",
		"(<argument> == <any>)",
		"(<long> <order> <long>)", "(<long> <order> <long>)", "(<long> == <long>)", "(<time> <order> <time>)", "(<span> <order> <span>)",
		"(<any> <order> <any>)",
		"<decimal>.<compare>(<decimal>)", "<set>.contains(<any>)", "<set>.contains(<string>)", "<set>.containsAll(<set>)",
		"<set>.containsAny(<set>)",
		"<set>.isEmpty()", "(<set> == <set>)", `principal.approved_by.contains(Issuer::"local")`, "principal.hasTag(<string>)",
		"resource.hasTag(<string>)",
		"(<record> == <record>)", "<argument>", `ip("10.0.0.1").isInRange(ip("10.0.0.0/8"))`,
	},
	"subject":   {"resource", "resource", "context.tool", "principal", "action", "(if <bool> then resource else context.tool)"},
	"attribute": {"path", "name", "host", "args", "uri", "mapped", "port"},
	"order":     {"<", "<=", ">", ">="},
	"compare":   {"lessThan", "lessThanOrEqual", "greaterThan", "greaterThanOrEqual"},
	"key":       {"n", "s", "list", "opts", "price", "force"},
	"argument":  {"context.input.<key>", "context.input.<key>", "context.input.opts.<key>"},
	"any": {
		"<string>", "<long>", "<set>", "<record>", "<decimal>", "<argument>", "<subject>", "true", "(if <bool> then <any> else <any>)",
	},
	"string": {
		`""`, `"a"`, `"T-1"`, `"team"`, `"src"`, `"app.go"`, `"refund"`, `"secrets.read"`, `"é\"\\\u{10FFFF}"`, "context.task_id",
		"context.tool.name",
		"context.input.s", "<of>", "<of>", "(if <bool> then <string> else <string>)",
	},
	"of": {
		`(if resource has name then resource.name else "a")`, `(if resource has path then resource.path else "")`,
		`(if resource has host then resource.host else context.task_id)`, `(if resource is Command then resource.text else "T-1")`,
		"resource.name", "resource.owner", "resource.uri", "resource.scheme", "resource.class", "resource.program",
	},
	"pattern": {`"*"`, `""`, `"a"`, `"src/*"`, `"*.go"`, `"*e*"`, `"*a*p*"`, `"T-*"`, `"é*"`, `"\*"`, `"*/*"`, `"a*a"`, `"*\u{10FFFF}"`},
	"long": {
		"0", "1", "5000", "(-1)", "9223372036854775807", "(-9223372036854775808)", "context.history.count", "context.history.count",
		"context.input.n", "resource.port",
		"(<long> + <long>)", "(<long> - <long>)", "(<long> * <long>)", "(-(<long>))", "<span>.<unit>()",
		"(if <bool> then <long> else <long>)",
	},
	"unit": {"toDays", "toHours", "toMinutes", "toSeconds", "toMilliseconds"},
	"decimal": {
		`decimal("1.5")`, `decimal("-0.0001")`, `decimal("922337203685477.5807")`, `decimal("1")`, "context.input.price",
		"context.input.price",
	},
	"time": {
		"context.now", "context.now", `datetime("2030-01-01")`, `datetime("1969-12-31T23:59:59Z")`, "<time>.toDate()",
		"<time>.offset(<span>)",
	},
	"span": {
		`duration("9h")`, `duration("-1d1ms")`, `duration("9223372036854775807ms")`, "<time>.toTime()", "<time>.durationSince(<time>)",
	},
	"set": {
		"[]", "[<string>]", "[<string>, <string>]", "[<any>, <any>]", "context.history.actions", "principal.approved_task_ids",
		"principal.approved_by",
		"principal.granted_by", `[Issuer::"local"]`, "resource.args", "context.input.list", "principal.getTag(<string>)",
		`principal.getTag("team")`,
	},
	"record": {
		"{}", "{force: <any>}", "{n: <long>, s: <string>}", "{force: true}", "context.input", "context.input.opts", "context.history",
		"{actions: <set>, count: <long>}",
	},
}

// expand rewrites text until no word of the grammar is left.
func expand(r *rand.Rand, text string, depth int) string {
	for name, rest := "", text; ; {
		_, rest, _ = strings.Cut(rest, "<")
		if rest == "" {
			return text
		}
		name, _, _ = strings.Cut(rest, ">")
		lines := grammar[name]
		if lines == nil {
			continue
		}
		line := lines[r.IntN(len(lines))]
		for depth > 4 && (strings.Contains(line, "<"+name+">") || strings.Contains(line, "<bool>")) {
			line = lines[r.IntN(len(lines))]
		}
		return fmt.Sprint(text[:len(text)-len(rest)-1], expand(r, line, depth+1), expand(r, rest[len(name)+1:], depth))
	}
}
