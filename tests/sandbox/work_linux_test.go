package sandbox

import (
	"cmp"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

// registry serves the files of a folder, as the registry of some packages.
func registry(t testing.TB) (dir, url string) {
	dir = t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return dir, server.URL
}

// project writes files and commits them. The function that it returns checks that nothing is left since.
func (b *box) project(files map[string]string) (leavesNoLitter func()) {
	for name, text := range files {
		b.Write(name, text)
	}
	b.outside("git add -A; git commit -qm project")
	home := snapshot(b.T, b.Home)
	return func() {
		b.T.Helper()
		if status := b.outside("git status --porcelain"); status != "" {
			b.T.Errorf("left in the workspace:\n%s", status)
		}
		for path := range snapshot(b.T, b.Home) {
			if home[path] == "" {
				b.T.Errorf("left in the home folder: %s", path)
			}
		}
	}
}

// pack writes files into an archive, which a shell line makes from the working folder.
func pack(t testing.TB, files map[string]string, line, archive string) []byte {
	w := &testenv.Workspace{T: t, Dir: t.TempDir()}
	for name, text := range files {
		w.Write(name, text)
	}
	must(t, os.MkdirAll(filepath.Dir(archive), 0o755))
	cmd := exec.Command("sh", "-c", line, archive)
	cmd.Dir = w.Dir
	must(t, cmd.Run())
	data, err := os.ReadFile(archive)
	must(t, err)
	return data
}

// useGo lets the box use this machine's Go caches, with no network.
func (b *box) useGo() {
	settings, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOFLAGS").Output()
	must(b.T, err)
	values := strings.Split(string(settings), "\n")
	b.Env = append(b.Env, "GOCACHE="+values[0], "GOMODCACHE="+values[1], "GOFLAGS="+values[2], "GOPROXY=off", "GOTOOLCHAIN=local")
}

// lendToolchain puts a toolchain on the PATH where every user can reach it. A shell line prints where it is.
func (b *box) lendToolchain(locate string) {
	dir, err := os.MkdirTemp(programs, "toolchain-")
	must(b.T, err)
	const lend = `chmod 755 "$0"; from=$(eval "$1"); cp -rlL "$from/." "$0" 2>/dev/null || cp -rLf "$from/." "$0"`
	if out, err := exec.Command("sh", "-ec", lend, dir, locate).CombinedOutput(); err != nil {
		b.T.Fatalf("%v\n%s", err, out)
	}
	b.Env = append(b.Env, "PATH="+programs+":"+dir+"/bin:/usr/bin:/bin")
}

// useOwnGo has a user with empty caches fetch the modules that this machine has.
func (b *box) useOwnGo() {
	b.lendToolchain("go env GOROOT")
	modules, err := exec.Command("go", "env", "GOMODCACHE").Output()
	must(b.T, err)
	proxy := httptest.NewServer(http.FileServer(http.Dir(strings.TrimSpace(string(modules)) + "/cache/download")))
	b.T.Cleanup(proxy.Close)
	b.Env = append(b.Env, "GOPROXY="+proxy.URL, "GOTOOLCHAIN=local", "CGO_ENABLED=0")
}

func TestAGoProject(t *testing.T) { in(t, bothEnds, testGoProject) }

func testGoProject(t *testing.T, b *box) {
	if b.unprivileged {
		b.useOwnGo()
	} else {
		b.useGo()
	}
	version, err := exec.Command("go", "list", "-m", "github.com/google/go-cmp").Output()
	must(t, err)
	sums, err := os.ReadFile(testenv.Root("go.sum"))
	must(t, err)
	b.outside("rm -r src tests")
	clean := b.project(map[string]string{
		".gitignore": ".env\nconfig/\n/app\n",
		"go.mod":     "module example.com/app\n\ngo 1.24\n\nrequire " + string(version),
		"go.sum":     string(sums),
		"main.go":    "package main\n\nfunc main() { print(\"built inside\") }\n",
		"main_test.go": `package main
			import ("io"; "net/http"; "net/http/httptest"; "os"; "testing"; "github.com/google/go-cmp/cmp")
			func TestServes(t *testing.T) {
				dir := t.TempDir()
				os.WriteFile(dir+"/.env", []byte("fixture"), 0o600)
				server := httptest.NewServer(http.FileServer(http.Dir(dir)))
				defer server.Close()
				response, err := http.Get(server.URL + "/.env")
				if err != nil { t.Fatal(err) }
				text, _ := io.ReadAll(response.Body)
				if diff := cmp.Diff("fixture", string(text)); diff != "" { t.Error(diff) }
			}`,
	})
	b.succeeded(b.approved("go mod download"))
	contains(t, b.succeeded(b.run("go test ./... && go build -o app . && ./app 2>&1")), "ok  \texample.com/app", "built inside")
	clean()
}

// npmProject publishes packages of some files each, and returns a project that depends on them.
func npmProject(b *box, packages, files int) map[string]string {
	dir, url := registry(b.T)
	b.writeAt(b.Home+"/.npmrc", "registry="+url+"\naudit=false\nfund=false\nupdate-notifier=false\n")
	var needs, locks []string
	for i := range packages {
		name := fmt.Sprintf("dep%d", i)
		content := map[string]string{
			"package/package.json": `{"name": "` + name + `", "version": "1.0.0",
				"bin": "cli.js", "scripts": {"postinstall": "touch built"}}`,
			"package/index.js":                 "module.exports = (a, b) => a + b;",
			"package/cli.js":                   "#!/usr/bin/env node\nconsole.log('from the package');",
			"package/.github/workflows/ci.yml": "on: push", "package/test/server.key": "fixture", "package/CLAUDE.md": "notes",
		}
		for j := range files {
			file := fmt.Sprintf("package/lib/part%d/file%d.js", j/10, j)
			content[file] = strings.Repeat(fmt.Sprintf("exports.value%d = %d;\n", j, i), 200)
		}
		tarball := "/" + name + "/-/" + name + "-1.0.0.tgz"
		digest := sha512.Sum512(pack(b.T, content, `tar czf "$0" package`, dir+tarball))
		needs = append(needs, `"`+name+`": "1.0.0"`)
		locks = append(locks, fmt.Sprintf(
			`"node_modules/%s": {"version": "1.0.0", "resolved": %q, "integrity": "sha512-%s",
				"hasInstallScript": %t, "bin": {%q: "cli.js"}}`,
			name, url+tarball, base64.StdEncoding.EncodeToString(digest[:]), i == 0, name))
	}
	dependencies := `"dependencies": {` + strings.Join(needs, ",") + `}`
	return map[string]string{
		".gitignore":        ".env\nconfig/\nnode_modules/\n",
		"package.json":      `{"name": "app", "scripts": {"test": "dep0 && node --test tests/add.test.js"}, ` + dependencies + `}`,
		"package-lock.json": `{"lockfileVersion": 3, "packages": {"": {` + dependencies + `}, ` + strings.Join(locks, ",") + `}}`,
		"tests/add.test.js": `require("node:test")("adds", () => require("node:assert").equal(require("dep0")(1, 2), 3));`,
	}
}

func TestANodeProject(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		clean := b.project(npmProject(b, 2, 3))
		b.succeeded(b.approved("npm ci"))
		for _, file := range []string{"dep1/.github/workflows/ci.yml", "dep1/test/server.key", "dep1/CLAUDE.md", "dep0/built"} {
			b.Read("node_modules/" + file)
		}
		if reached := b.lastResult().Reached; len(reached) != 1 {
			t.Errorf("the install reached %q", reached)
		}
		contains(t, b.succeeded(b.run("npm test")), "from the package", "pass 1")
		b.works("rm -r node_modules")
		clean()
	})
}

func (b *box) useRustup() {
	b.Env = append(b.Env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), os.Getenv("HOME")+"/.rustup"))
}

func TestAPythonProject(t *testing.T) {
	in(t, bothEnds, func(t *testing.T, b *box) {
		dir, url := registry(t)
		b.Env = append(b.Env, "PIP_INDEX_URL="+url, "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_COMPILE=1")
		b.useRustup() // pip asks rustc for its version
		pack(t, map[string]string{
			"dep/__init__.py":            "def add(a, b): return a + b\n",
			"dep-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n",
			"dep-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"dep-1.0.dist-info/RECORD":   "",
		}, `/usr/bin/python3 -m zipfile -c "$0" dep dep-1.0.dist-info`, dir+"/dep/dep-1.0-py3-none-any.whl")
		clean := b.project(map[string]string{
			".gitignore": ".env\nconfig/\n.venv/\n__pycache__/\n",
			"tests/test_add.py": "import dep, multiprocessing, sqlite3, unittest\nclass Add(unittest.TestCase):\n  def test_add(self):\n" +
				"    sqlite3.connect('.venv/test.db').execute('create table t (x)')\n" +
				"    with multiprocessing.Pool(2) as pool: self.assertEqual(pool.starmap(dep.add, [(1, 2)]), [3])\n",
		})
		b.succeeded(b.run("/usr/bin/python3 -m venv .venv"))
		b.succeeded(b.approved(".venv/bin/pip install dep"))
		contains(t, b.succeeded(b.run(".venv/bin/python -m unittest discover tests 2>&1")), "Ran 1 test", "OK")
		clean()
	})
}

func TestARustProject(t *testing.T) { in(t, bothEnds, testRustProject) }

func testRustProject(t *testing.T, b *box) {
	if b.unprivileged {
		b.lendToolchain("rustc --print sysroot")
	}
	dir, url := registry(t)
	crate := pack(t, map[string]string{
		"dep-1.0.0/Cargo.toml": "[package]\nname = \"dep\"\nversion = \"1.0.0\"\n",
		"dep-1.0.0/build.rs":   "fn main() {}",
		"dep-1.0.0/src/lib.rs": "pub fn add(a: u8, b: u8) -> u8 { a + b }",
	}, `tar czf "$0" dep-1.0.0`, dir+"/crates/dep/1.0.0/download")
	b.writeAt(dir+"/config.json", `{"dl": "`+url+`/crates"}`)
	const entry = `{"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`
	b.writeAt(dir+"/3/d/dep", fmt.Sprintf(entry, sha256.Sum256(crate)))
	b.writeAt(b.Home+"/.cargo/config.toml", "[source.crates-io]\nreplace-with = \"own\"\n[source.own]\nregistry = \"sparse+"+url+"/\"\n")
	b.useRustup()
	clean := b.project(map[string]string{
		".gitignore": ".env\nconfig/\ntarget/\nCargo.lock\n",
		"Cargo.toml": "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n" +
			"[lib]\ndoctest = false\n[dependencies]\ndep = \"1\"\n",
		"src/lib.rs": "#[test]\nfn adds() { assert_eq!(dep::add(1, 2), 3); }",
	})
	b.succeeded(b.approved("cargo fetch"))
	contains(t, b.succeeded(b.run("cargo test --offline")), "1 passed")
	clean()
}
