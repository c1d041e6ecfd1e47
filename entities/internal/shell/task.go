package shell

import (
	"slices"
	"strings"
	"unicode"
)

// The words by which a script or target is known. What it really runs is the
// project's own code, as a test is.
const (
	testWords = `test tests spec specs unit e2e integration cover coverage cov bench benchmark benchmarks race fuzz smoke
		unittest pytest jest vitest doctest rspec`
	lintWords = `lint check checks vet fmt format typecheck types typing tsc eslint prettier biome oxlint stylelint knip clippy
		mypy pyright ruff flake8 rubocop checkstyle spotless ktlint detekt verify validate analyze analyse phpstan style precommit`
	buildWords = "build all compile assemble bundle classes jar package clean docs doc javadoc ci help generate gen codegen typegen"
	// lastBuildWords also name a build when they come last, as in css:build.
	lastBuildWords = "build compile generate codegen typegen"
	riskyWords     = `deploy publish release push upload install uninstall migrate seed start serve exec ship sync drop reset destroy
		delete nuke docker image remote live login wipe purge prune truncate rollback`
	erasingWords = "clean clear drop reset destroy delete nuke wipe purge truncate"
	dataWords    = "db database databases data"
	// shellSigns change what a shell makes of a word.
	shellSigns = "$`;|&<>'\"\\" + blanks
	// outputWords are what a task named "clean" may clean: a build's own output.
	outputWords = "clean build dist out output cache caches test tests coverage docs generated pyc"
)

// task judges a script, target or goal by its name, or a variable that it is given.
func (c *call) task(name word) {
	switch {
	case name.numeric():
	case name.kind != exact:
		c.doubt("the task " + name.text + " is not known")
	case strings.Contains(name.text, "="):
		variable, value, _ := strings.Cut(name.text, "=")
		// The value is put into a recipe as it is, where a blank starts another argument.
		if name.contains(blanks) {
			c.doubt("the value of " + variable + " may add arguments to what " + c.name + " runs")
		} else if exportDoubt(c.w, variable, literal(value)) != "" {
			c.setting(name)
		}
	default:
		for part := range strings.SplitSeq(name.text, ",") {
			c.namedTask(part)
		}
	}
}

// runnerArguments sorts the operands of a task runner into tasks, and arguments
// for the tool that a task runs. Mise takes all after a task for those, up to ":::".
func (c *call) runnerArguments() {
	mise := strings.HasPrefix(c.name, "mise")
	expectsTask := true
	dashes := c.dashes
	for i, operand := range c.takeOperands() {
		switch {
		case mise && operand.is(":::"):
			expectsTask = true
		case expectsTask && (i == 0 || mise || dashes < 0 || i < dashes) && (i == 0 || !operand.contains("/")):
			c.task(operand)
			expectsTask = !mise
		case operand.kind == exact && operand.contains(shellSigns):
			c.doubt("the task may give " + operand.text + " to a shell")
		default:
			c.source(operand)
		}
	}
	for _, f := range c.flags {
		// The others put their arguments into a shell line as they are.
		if !mise && f.role == "text" && (f.value.kind != exact || f.value.contains(shellSigns)) {
			c.doubt("the task may give " + f.value.text + " to a shell")
		}
	}
}

func (c *call) namedTask(name string) {
	words := taskWords(name)
	if strings.HasPrefix(name, ":") { // Gradle's :project:task
		words = taskWords(name[strings.LastIndexByte(name, ':'):])
	}
	risky := slices.ContainsFunc(words, func(w string) bool { return in(w, riskyWords) })
	if in(name, c.entry.Settings) || c.accepts(name) && !risky {
		return
	}
	if erasesData(words) {
		c.discard(name+" is named like a task that erases data", "")
		return
	}
	class := taskClass(words)
	if risky || class == "" || strings.ContainsAny(name, "./@"+blanks) {
		c.doubt(name + " is not named like a task that tests, builds or lints")
		return
	}
	c.tasks++
	if c.tasks > 1 && c.class != class {
		class = classBuild
	}
	if in(c.class, "test build lint") {
		c.class = class
	}
}

// erasesData reports whether a task's name says that it erases what no copy of a file brings back.
func erasesData(words []string) bool {
	has := func(list string) bool { return slices.ContainsFunc(words, func(w string) bool { return in(w, list) }) }
	return has(erasingWords) && has(dataWords)
}

// taskClass returns the class that the first or the last word of a task's name gives it, or "".
func taskClass(words []string) string {
	if len(words) == 0 {
		return ""
	}
	if slices.Contains(words, "clean") && slices.ContainsFunc(words, func(w string) bool { return !in(w, outputWords) }) {
		return ""
	}
	first := words[0]
	last := words[len(words)-1]
	switch {
	case in(first, testWords) || in(last, testWords):
		return classTest
	case in(first, lintWords) || in(last, lintWords):
		return classLint
	case in(first, buildWords) || in(last, lastBuildWords):
		return classBuild
	}
	return ""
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
		fixed, _, _ := strings.Cut(glob, "*")
		if !strings.Contains(glob, "[") && !strings.HasPrefix(text, fixed) {
			continue
		}
		if match, ok := matcher(glob); ok && match(text) {
			return true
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

// options judges a value that holds flags for another program. As in Go's
// -ldflags, they may follow "PATTERN=", and -X takes the next word.
func (c *call) options(value word) {
	if value.kind != exact || value.contains(`'"`) {
		c.doubt("the flags in " + value.text + " are not known")
	}
	text := strings.TrimSpace(value.text)
	if _, flags, scoped := strings.Cut(text, "="); scoped && !strings.HasPrefix(text, "-") {
		text = flags
	}
	previous := ""
	for option := range strings.FieldsSeq(text) {
		if previous != "-X" || strings.HasPrefix(option, "@") {
			c.setting(literal(option))
		}
		previous = option
	}
}
