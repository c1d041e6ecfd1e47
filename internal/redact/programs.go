package redact

import (
	"slices"
	"strings"
	"sync"
)

// usage says where some programs take a secret that no name announces. Its lists
// are separated by spaces.
type usage struct {
	programs string
	// verbs must come first, in this order. "a|b" is either.
	verbs string
	// flags have a secret as their value. With joined, it is only ever in the
	// same word; with apart, never.
	flags         string
	joined, apart bool
	// after, if set, is the separator in a value that the secret follows. With no
	// flags, it is looked for in every operand.
	after string
	// operand is the place of a secret among the operands after the verbs, from 1.
	operand int
	// named is true if an operand follows its name, as in "set db.password X".
	named bool
}

var usages = [...]usage{
	{programs: "set setx setenv ENV config config:set", named: true},
	{programs: "login", flags: "-p", apart: true},
	{programs: "docker podman helm az oc", verbs: "login", flags: "-p"},

	// Databases and brokers.
	{programs: "mysql mysqldump mysqladmin mysqlimport mysqlsh mysqlcheck mariadb mariadb-dump mariadb-admin", flags: "-p", joined: true},
	{programs: "mysqladmin mariadb-admin", verbs: "password", operand: 1},
	{programs: "mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat cqlsh cypher-shell", flags: "-p"},
	{programs: "sqlcmd bcp osql isql tsql mosquitto_pub mosquitto_sub", flags: "-P"}, //nolint:misspell // the broker is spelt so
	{programs: "redis-cli valkey-cli redis-benchmark", flags: "-a"},
	{programs: "redis-cli valkey-cli", verbs: "AUTH|auth", operand: 1},
	{programs: "redis-cli valkey-cli", verbs: "AUTH|auth", operand: 2},
	{programs: "sqlplus expdp impdp", after: "/"},
	{programs: "rabbitmqctl", verbs: "add_user|change_password|authenticate_user", operand: 2},
	{programs: "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd", flags: "-w"},
	{programs: "ldappasswd slappasswd", flags: "-s"},

	// The network.
	{programs: "curl", flags: "-b --cookie", after: "="},
	{programs: "curl", flags: "-u -U -E --cert", after: ":"},
	{programs: "http https xh", flags: "-a", after: ":"},
	{programs: "ab", flags: "-A -P", after: ":"},
	{programs: "sshpass twine useradd usermod psexec PsExec PSEXEC", flags: "-p"},
	{programs: "smbclient rpcclient", flags: "-U --user", after: "%"},
	{programs: "lftp", flags: "-u", after: ","},
	{programs: "ipmitool", flags: "-P"},
	{programs: "nuget", flags: "-k"},
	{programs: "nuget", verbs: "setapikey|setApiKey", operand: 1},

	// Stores of secrets.
	{programs: "gh glab", verbs: "secret|variable set", flags: "-b --body -v --value"},
	{programs: "vault bao", verbs: "login", operand: 1},
	{programs: "vault bao", verbs: "operator unseal", operand: 1},
	{programs: "vault bao", verbs: "put|patch", after: "="},
	{programs: "cargo", verbs: "login", operand: 1},
	{programs: "ngrok", verbs: "authtoken|add-authtoken", operand: 1},
	{programs: "aws", flags: "--secret-string --secret-binary"},
	{programs: "aws", verbs: "put-parameter", flags: "--value"},
	{programs: "az", verbs: "secret set", flags: "--value"},
	{programs: "kubectl oc", verbs: "create secret", flags: "--from-literal", after: "="},
	{programs: "fly flyctl supabase doppler infisical", verbs: "secrets set", after: "="},
	{programs: "dotnet doppler", verbs: "user-secrets|secrets set", operand: 2},
	{programs: "security", flags: "-w -p -P"},
	{programs: "htpasswd", verbs: "-b|-bc|-cb|-Bb|-bB|-Bbc|-bBc|-cbB|-bcB", operand: 3},
	{programs: "htpasswd", verbs: "-nb|-bn|-nbB|-Bbn|-nBb|-bnB", operand: 2},

	// Keys and archives.
	{programs: "openssl", flags: "-k -K", apart: true},
	{programs: "openssl", flags: "-passin -passout", after: "pass:"},
	{programs: "keytool jarsigner", flags: "-storepass -keypass -srcstorepass -deststorepass -srckeypass -destkeypass"},
	{programs: "ssh-keygen", flags: "-N -P"},
	{programs: "zip unzip", flags: "-P"},
	{programs: "7z 7za 7zz rar unrar", flags: "-p", joined: true},
}

// usageIndex is built on first use, so that it costs a program's start nothing.
var usageIndex = sync.OnceValue(func() map[string][]*usage {
	index := make(map[string][]*usage, 128)
	for i := range usages {
		for program := range strings.SplitSeq(usages[i].programs, " ") {
			index[program] = append(index[program], &usages[i])
		}
	}
	return index
})

// usagesOf takes a program's name or path, with any version or ".exe".
func usagesOf(program string) []*usage {
	program = strings.TrimSuffix(program[strings.LastIndexAny(program, `/\`)+1:], ".exe")
	return usageIndex()[withoutVersion(program)]
}

func withoutVersion(name string) string {
	for name != "" && isDigit(name[len(name)-1]) {
		name = name[:len(name)-1]
	}
	return name
}

// secretArgument returns where a secret starts in the last of a program's
// arguments, or -1. final says that no other follows.
func secretArgument(known []*usage, args []string, final bool) int {
	last := args[len(args)-1]
	for _, u := range known {
		from := u.secretIn(args[:len(args)-1], last, final)
		if from >= 0 && from < len(last) && !isReference(last[from:]) && last[from:] != "-" && last[from] != '@' {
			return from
		}
	}
	return -1
}

func (u *usage) secretIn(before []string, arg string, final bool) int {
	before, ok := afterVerbs(before, u.verbs)
	previous := ""
	if len(before) > 0 {
		previous = before[len(before)-1]
	}
	switch {
	case !ok:
		return -1
	case u.flags != "":
		return u.afterSeparator(arg, u.flagValue(previous, arg))
	case isFlag(arg):
		return -1
	case u.after != "":
		return u.afterSeparator(arg, 0)
	case u.named && len(before) > 0 && allFlags(before[:len(before)-1]) && isNamedValue(previous, arg, final):
		return 0
	case u.operand > 0 && isOperand(before, arg, u.operand, final):
		return 0
	}
	return -1
}

// verbReach is how many arguments a verb is looked for among.
const verbReach = 10

// afterVerbs returns the arguments that follow the verbs, if those are all there.
func afterVerbs(args []string, verbs string) ([]string, bool) {
	for verb := range strings.FieldsSeq(verbs) {
		at := slices.IndexFunc(args[:min(len(args), verbReach)], func(arg string) bool { return listed(verb, "|", arg) })
		if at < 0 {
			return nil, false
		}
		args = args[at+1:]
	}
	return args, true
}

func listed(list, separator, item string) bool {
	for each := range strings.SplitSeq(list, separator) {
		if each == item {
			return true
		}
	}
	return false
}

// flagValue returns where the value of one of the flags starts in arg, or -1.
func (u *usage) flagValue(previous, arg string) int {
	if !isFlag(arg) {
		if !u.joined && listed(u.flags, " ", previous) {
			return 0
		}
		return -1
	}
	if name, _, found := strings.Cut(arg, "="); found && listed(u.flags, " ", name) {
		return len(name) + 1
	}
	// In "-password X", as some programs spell it, the rest is no value.
	if !u.apart && listed(u.flags, " ", arg[:2]) && !secretFlag(arg) {
		return 2
	}
	return -1
}

func (u *usage) afterSeparator(arg string, from int) int {
	if from < 0 {
		return -1
	}
	at := strings.Index(arg[from:], u.after)
	if at < 0 {
		return -1
	}
	return from + at + len(u.after)
}

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func allFlags(args []string) bool {
	return !slices.ContainsFunc(args, func(arg string) bool { return !isFlag(arg) })
}

// isPlain is true of a word that prose could have.
func isPlain(word string) bool {
	word = strings.TrimRight(word, ".,:;!?)")
	return word == "" || skip(word, 1, isLower) == len(word) && isLower(word[0]|0x20)
}

// isNamedValue tells "set db.password X" from "set password for the user".
func isNamedValue(name, value string, final bool) bool {
	if name == "" || skip(name, 0, isSettingName) < len(name) || !secretName(name) || strings.Contains(value, "=") && !hasDigit(value) {
		return false
	}
	if isPlain(name) {
		return hasDigit(value)
	}
	return !isLiteralWord(value) && (!isPlain(value) || final && isLower(value[len(value)-1]) && len(value) > 5)
}

func isSettingName(c byte) bool { return isDotted(c) || c == '/' || c == ':' || c == '@' }

// isOperand counts the operands before arg. A plain word after a flag may be its value.
func isOperand(before []string, arg string, place int, final bool) bool {
	count := 1
	for i, earlier := range before {
		flagValue := i > 0 && isFlag(before[i-1]) && !strings.Contains(before[i-1], "=") && isPlain(earlier)
		if !isFlag(earlier) && !flagValue {
			count++
		}
	}
	name, _, assigns := strings.Cut(arg, "=")
	return count == place && (final || !isPlain(arg)) && (!assigns || !isPlain(name))
}

// ReadsSecret reports whether a command takes a secret on its standard input.
func ReadsSecret(words []string) bool {
	if len(words) > 0 && listed("grep egrep rg sed awk tee echo printf cat git", " ", words[0]) {
		return false // to these, such words are only text
	}
	for i, word := range words {
		next := words[i+1 : min(len(words), i+3)]
		before := func(others string) bool {
			return slices.ContainsFunc(next, func(word string) bool { return listed(others, " ", word) })
		}
		name, fromInput := strings.CutSuffix(word, "-stdin")
		found := fromInput && secretName(name)
		switch word[strings.LastIndexByte(word, '/')+1:] {
		case "--with-token", "--passphrase-fd", "--stdinpass",
			"chpasswd", "passwd", "smbpasswd", "htpasswd", "kinit", "cryptsetup", "login":
			found = true
		case "secret", "secrets", "secret-tool", "env":
			found = before("set create put add store")
		case "pass", "gopass":
			found = before("insert")
		case "vault", "ansible-vault":
			found = before("put write unseal encrypt_string")
		case "sudo":
			found = before("-S -kS -Sk -Sv --stdin")
		}
		if found {
			return true
		}
	}
	return false
}
