package shell

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// harmless are the variables that change no program's reach, whatever their value.
const harmless = `CI DEBUG VERBOSE QUIET V TZ LANG LANGUAGE LC_* TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE
	COLORTERM LOG_LEVEL LOGLEVEL APP_ENV RAILS_ENV RACK_ENV MIX_ENV FLASK_ENV TEST_ENV TESTING PORT SEED HEADLESS
	UPDATE_SNAPSHOTS UPDATE_GOLDEN SOURCE_DATE_EPOCH CGO_ENABLED GOOS GOARCH GOARM GOAMD64 GO111MODULE GOMAXPROCS GOGC
	GOMEMLIMIT GODEBUG GOTRACEBACK GOEXPERIMENT NODE_ENV NODE_NO_WARNINGS NODE_DISABLE_COLORS BABEL_ENV
	NEXT_TELEMETRY_DISABLED DEBUG_PRINT_LIMIT TS_NODE_TRANSPILE_ONLY DO_NOT_TRACK PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE
	PYTHONHASHSEED PYTHONIOENCODING PYTHONUTF8 PYTHONFAULTHANDLER PYTHONDEVMODE PYTHONASYNCIODEBUG
	PYTEST_DISABLE_PLUGIN_AUTOLOAD DJANGO_SETTINGS_MODULE HYPOTHESIS_PROFILE OMP_NUM_THREADS CUDA_VISIBLE_DEVICES
	TOKENIZERS_PARALLELISM RUST_BACKTRACE RUST_LIB_BACKTRACE RUST_LOG RUST_TEST_THREADS RUST_TEST_NOCAPTURE RUST_MIN_STACK
	CARGO_TERM_COLOR CARGO_INCREMENTAL CARGO_BUILD_JOBS CARGO_NET_OFFLINE INSTA_UPDATE PROPTEST_CASES SQLX_OFFLINE
	CTEST_OUTPUT_ON_FAILURE GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
	GIT_COMMITTER_DATE GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_MERGE_AUTOEDIT GH_PROMPT_DISABLED GH_NO_UPDATE_NOTIFIER
	NOT_CRAN SKIP_ENV_VALIDATION TURBO_TELEMETRY_DISABLED ASTRO_TELEMETRY_DISABLED DOTNET_CLI_TELEMETRY_OPTOUT DOTNET_NOLOGO`

// cacheFolders say where a build tool keeps what it can make again. They are harmless in temp.
const cacheFolders = "GOCACHE GOTMPDIR GOLANGCI_LINT_CACHE CARGO_TARGET_DIR UV_CACHE_DIR RUFF_CACHE_DIR MYPY_CACHE_DIR"

// harmlessValues lists, for variables that can do harm, the words that do none.
func harmlessValues(name string) (string, bool) {
	switch {
	case in(name, "PAGER GIT_PAGER GH_PAGER MANPAGER"):
		return "cat", true
	case in(name, "EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR"):
		return "true :", true
	case in(name, "GOPROXY GOWORK GOTOOLCHAIN"):
		return "off local", true
	case name == "GOFLAGS":
		return "-mod=readonly -mod=vendor -count=* -tags=* -buildvcs=* -p=* -timeout=* -race -trimpath -v -short", true
	case name == "NODE_OPTIONS":
		return `--max-old-space-size=* --max_old_space_size=* --experimental-vm-modules --no-warnings --enable-source-maps
			--trace-warnings --no-deprecation --openssl-legacy-provider`, true
	case in(name, "RUSTFLAGS RUSTDOCFLAGS"):
		return "-D -A -W warnings -Dwarnings -Awarnings dead_code unused", true
	case name == "PYTHONWARNINGS":
		return "error ignore default always", true
	case in(name, "JAVA_OPTS MAVEN_OPTS GRADLE_OPTS"):
		return "-Xmx* -Xms* -Xss*", true
	case in(name, "CC CXX"):
		return "cc c++ gcc g++ clang clang++", true
	case in(name, "CFLAGS CXXFLAGS"):
		return "-O* -g -Wall -Wextra -Werror -std=* -fsanitize=*", true
	}
	return "", false
}

// steering are the variables that the shell reads itself, or that are commonly
// exported already, so that setting one needs no export to reach a program.
const steering = `PATH path cdpath fpath manpath module_path argv IFS HOME PWD OLDPWD CDPATH FPATH GLOBIGNORE GLOBSORT EXECIGNORE ENV
	SHELL* BASH* POSIXLY_CORRECT PS0 PS1 PS2 PS3 PS4 PROMPT* HIST* MAIL* OPTIND RANDOM SRANDOM SECONDS LINENO PPID UID
	EUID PIPESTATUS _ NULLCMD READNULLCMD ZDOTDIR TMPDIR TMPPREFIX TEXTDOMAIN* LD_* DYLD_* XDG_* SSH_* GIT_* GH_* GITHUB_*
	GO* CGO_* NODE_* NPM_* npm_* YARN_* PNPM_* PYTHON* PYTEST_* PIP_* UV_* VIRTUAL_ENV CONDA_* CARGO* RUST* JAVA* JDK_*
	_JAVA* CLASSPATH MAVEN_* GRADLE_* MAKE* PERL* RUBY* GEM_* LESS* GREP_* RIPGREP_* TAR_* CURL_* KNOTRUST_* KUBECONFIG
	DOCKER_* AWS_* BROWSER LDFLAGS CPPFLAGS http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
	NO_PROXY`

// inPatterns reports whether a list has the word, or a start of it followed by *.
func inPatterns(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if prefix, open := strings.CutSuffix(item, "*"); item == word || open && strings.HasPrefix(word, prefix) {
			return true
		}
	}
	return false
}

// exportDoubt says why a program may do more than its entry says when it gets this variable.
func exportDoubt(w world, name string, value word) string {
	allowed, limited := harmlessValues(name)
	switch {
	case inPatterns(name, harmless) && (value.numeric() || value.kind == exact && !value.contains("$`;|&<>\n") && !hasFlags(value.text)):
		return ""
	case value.kind != exact:
	case limited && !slices.ContainsFunc(strings.Fields(value.text), func(item string) bool { return !inPatterns(item, allowed) }):
		return ""
	case in(name, cacheFolders) && filepath.IsAbs(value.text) && inTemp(realPath(value.text), ""):
		return ""
	case in(name, "PYTHONPATH MYPYPATH NODE_PATH") && !slices.ContainsFunc(strings.Split(value.text, ":"), w.leadsOut):
		return ""
	}
	return "the variable " + name + " may change what a program does"
}

// exportOnce judges a variable that is set for one command. It has a request of its
// own, so that a grant for the command with one variable covers no other.
func (l *line) exportOnce(w world, name string, value word) (why string) {
	why = exportDoubt(w, name, value)
	if why != "" {
		l.ask(why, "export", name)
	}
	return why
}

// leadsOut reports whether a path, by its text, leads out of the working folder.
func (w world) leadsOut(path string) bool {
	_, inside := below(filepath.Clean(w.path(path)), w.dir)
	return w.dir == "" || !inside
}

// hasFlags reports whether a value could add flags to a command that it is put into.
func hasFlags(value string) bool {
	return slices.ContainsFunc(strings.Fields(value), func(field string) bool { return strings.HasPrefix(strings.Trim(field, `'"\`), "-") })
}

const (
	// secretParts are the parts of a variable's name that suggest a credential. An address may have a password in it.
	secretParts = "KEY KEYS PASS PAT AUTH DSN COOKIE DATABASE PRIVATE CREDS JWT BEARER SALT WEBHOOK CONN CONNECTION PROXY URL URI"
	// publicAddresses have no password in them.
	publicAddresses = "BASE_URL SITE_URL APP_URL PUBLIC_URL GITHUB_SERVER_URL GITHUB_API_URL NO_PROXY"
)

// isSecretVariable reports whether a variable's name, or its value in our own environment, suggests a secret.
func isSecretVariable(name string) bool {
	upper := strings.ToUpper(name)
	named := slices.ContainsFunc(strings.Split(upper, "_"), func(part string) bool {
		return in(part, secretParts) || strings.HasSuffix(part, "APIKEY") || strings.Contains(part, "TOKEN") ||
			strings.Contains(part, "SECRET") || strings.Contains(part, "PASSW") || strings.Contains(part, "CREDENTIAL")
	})
	return named && !in(upper, publicAddresses) || strings.HasSuffix(upper, "_PWD") || holdsCredential(os.Getenv(name))
}

// assignment splits NAME=value.
func assignment(text string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(text, "=")
	return name, value, ok && syntax.ValidName(name)
}

// assign sets a variable of the shell.
func (l *line) assign(w *world, name string, value word) {
	_, limited := harmlessValues(name)
	if limited || inPatterns(name, steering) || inPatterns(name, harmless) && len(name) > 1 {
		if why := exportDoubt(*w, name, value); why != "" {
			l.ask(why, name+"=")
		}
	}
	if value.kind == pipe || !l.spend(len(w.vars)) {
		value = word{}
	}
	w.set(name, value)
}

// assigned returns the value that an assignment gives.
func (l *line) assigned(w *world, a *syntax.Assign) word {
	value := l.scalar(w, a.Value)
	if a.Index != nil {
		l.arithmetic(w, a.Index)
		return word{}
	}
	if a.Array != nil {
		var names []string
		known := !a.Append
		for _, element := range a.Array.Elems {
			l.arithmetic(w, element.Index)
			if element.Value == nil {
				continue
			}
			for _, field := range l.fields(w, []*syntax.Word{element.Value}) {
				values, ok := field.values()
				names = append(names, values...)
				known = known && ok
			}
		}
		if !known {
			return word{}
		}
		return oneOf(names)
	}
	if a.Append {
		return join([]piece{{word: variable(l.env, *w, a.Name.Value)}, {word: value}})
	}
	return value
}

// declare follows export, local and their like.
func (l *line) declare(w *world, clause *syntax.DeclClause) {
	variant := clause.Variant.Value
	// Every value is expanded before any is assigned.
	values := make([]word, len(clause.Args))
	for i, a := range clause.Args {
		values[i] = l.assigned(w, a)
		if a.Naked && a.Name != nil {
			values[i] = variable(l.env, *w, a.Name.Value)
		}
	}
	if len(values) == 0 || !in(variant, "export declare typeset") {
		l.ask(variant+" is not followed, and may print the environment", variant)
	}
	for i, a := range clause.Args {
		if a.Name == nil {
			l.ask("the flags of "+variant+" can make a variable run code", variant, values[i].text)
			continue
		}
		mayExport := variant == "export" || a.Naked || values[i].contains("(") || values[i].kind != exact
		if why := exportDoubt(*w, a.Name.Value, values[i]); why != "" && mayExport {
			l.ask(why, variant, a.Name.Value+"=")
		}
		l.assign(w, a.Name.Value, values[i])
	}
}
