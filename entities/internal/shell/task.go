package shell

import (
	"slices"
	"strings"
	"unicode"
)

// The words by which a script or target is known. What it really runs is the
// project's own code, as a test is.
const (
	testWords  = "test tests spec specs unit e2e integration cover coverage cov bench benchmark benchmarks race fuzz smoke unittest pytest jest vitest"
	lintWords  = "lint check checks vet fmt format typecheck types tsc eslint prettier clippy mypy ruff checkstyle spotless ktlint detekt verify validate"
	buildWords = "build all compile assemble bundle classes jar package clean docs doc javadoc ci help"
	riskyWords = "deploy publish release push upload install uninstall migrate seed start serve exec ship sync drop reset destroy delete nuke docker image remote live login"
)

// task judges a script, target or goal by its name, or a variable that it is given.
func (c *call) task(name word) {
	switch {
	case name.numeric():
		return
	case name.kind != exact:
		c.doubt("the task " + name.text + " is not known")
		return
	case strings.Contains(name.text, "="):
		if variable, value, _ := strings.Cut(name.text, "="); exportDoubt(c.w, variable, literal(value)) != "" {
			c.setting(name)
		}
		return
	case c.accepts(name.text):
		return
	}
	words := taskWords(name.text)
	if strings.HasPrefix(name.text, ":") { // Gradle's :project:task
		words = taskWords(name.text[strings.LastIndexByte(name.text, ':'):])
	}
	if len(words) > 0 && !name.contains("./@"+blanks) && !slices.ContainsFunc(words, func(w string) bool { return in(w, riskyWords) }) {
		for _, known := range [][2]string{{testWords, classTest}, {lintWords, classLint}, {buildWords, classBuild}} {
			if in(words[0], known[0]) || known[1] != classBuild && in(words[len(words)-1], known[0]) {
				if c.tasks++; c.tasks > 1 && c.class != known[1] {
					known[1] = classBuild
				}
				if in(c.class, "test build lint") {
					c.class = known[1]
				}
				return
			}
		}
	}
	c.doubt(name.text + " is not named like a task that tests, builds or lints")
}

// taskWords splits test:unit, type-check and compileJava.
func taskWords(name string) []string {
	var b strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			b.WriteByte(' ')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(b.String(), func(r rune) bool { return strings.ContainsRune(" :-_", r) })
}

// accepts reports whether the entry's settings list a text that no shell would find a command in.
func (c *call) accepts(text string) bool {
	if strings.ContainsAny(text, "$`;|&<>\n") {
		return false
	}
	for glob := range strings.FieldsSeq(c.entry.Settings + " " + c.settings) {
		if fixed, _, _ := strings.Cut(glob, "*"); strings.Contains(glob, "[") || strings.HasPrefix(text, fixed) {
			if match, ok := matcher(glob); ok && match(text) {
				return true
			}
		}
	}
	return false
}

func (c *call) setting(value word) {
	if value.kind != exact || !c.accepts(value.text) {
		name, _, _ := strings.Cut(value.text, "=")
		c.doubt("the setting " + name + " may change what " + c.name + " does")
	}
}

// options judges a value that holds flags for another program.
func (c *call) options(value word) {
	if value.kind != exact || value.contains(`'"`) {
		c.doubt("the flags in " + value.text + " are not known")
	}
	for option := range strings.FieldsSeq(value.text) {
		c.setting(literal(option))
	}
}
