package shell

import (
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// ownSyntax handles the programs whose arguments are not flags and operands.
// It returns the arguments to parse, unless the program is done with.
func (c *call) ownSyntax(args []word) (_ []word, done bool) {
	switch c.entry.Code {
	case "text":
	case "echo":
		c.echo(args)
	case "printf":
		c.printf(args)
	case "test":
		c.test(args)
	case "find":
		c.find(args)
	case "publish":
		c.doubt(c.name + " can do more than its words show")
	case "rtk":
		c.shortened(args)
	case "dd":
		c.dd(args)
	case "tar":
		return c.bundledFlags(args), false
	default:
		return args, false
	}
	return nil, true
}

// special handles what an entry's data cannot say. It runs before the roles are
// applied, and may change them or take the operands away.
func (c *call) special() {
	switch code := c.entry.Code; code {
	case "":
	case "text":
		c.takeOperands()
	case "publish":
		c.doubt(c.name + " can do more than its words show")
	case "env":
		c.environment()
	case "xargs":
		c.xargs()
	case "shell":
		c.shell()
	case "cp", "mv", "ln":
		c.copy(code)
	case "mkdir", "rm":
		c.reshape(code)
	case "truncate":
		c.removes(c.operands)
	case "apply_patch":
		c.applyPatch()
	case "chmod":
		c.chmod()
	case "tar":
		c.tar()
	case "sed":
		c.inPlace()
	case "grep":
		c.grep()
	case "rg":
		c.ripgrep()
	case "ssh", "scp":
		c.ssh(code)
	case "gh":
		c.github()
	case "gh api":
		c.githubAPI()
	case "go query":
		c.goQuery()
	case "mktemp":
		c.makeTemp()
	case "curl", "wget":
		c.download(code)
	case "nc":
		c.probePort()
	case "tmux":
		c.tmuxQuery()
	case "zip":
		patterns := slices.ContainsFunc(c.operands, func(w word) bool { return w.contains(wildcards) })
		if patterns || len(c.operands) > 0 && !strings.HasSuffix(c.operands[0].text, ".zip") {
			c.doubt("zip adds an ending to the archive's name, and expands patterns itself")
		}
	case "yq":
		if len(c.operands) > 0 && in(c.operands[0].text, "e eval ea eval-all") {
			c.operands = c.operands[1:]
		}
		if len(c.operands) > 0 && !c.operands[0].is(".") && exists(c.w.path(c.operands[0].text)) {
			c.roles = c.roles[1:]
		}
	case "knotrust":
		if verb, _ := nextVerb(texts(c.operands)); verb != "check" {
			c.roles = []string{"source..."}
		}
	case "knotrust run":
		if c.has("-unconfined") {
			c.host = true
			c.doubt("knotrust run --unconfined leaves the sandbox")
		}
	case "jobs":
		c.operands = slices.DeleteFunc(c.operands, word.numeric)
	case "ruby":
		// This is how Minitest runs one file.
		if len(c.operands) > 0 && c.operands[0].kind == exact && strings.HasSuffix(c.operands[0].text, "_test.rb") {
			c.class = classTest
		}
	case "Rscript":
		c.rCode()
	case "go env":
		c.goEnv()
	case "runner":
		c.runnerArguments()
	case "bun":
		// What names no file is a script of the project.
		if len(c.operands) > 0 && c.operands[0].kind == exact && !c.operands[0].contains("./") && !exists(c.w.path(c.operands[0].text)) {
			c.class = classBuild
			c.roles = []string{"task", "source..."}
		}
	case "yarn":
		if len(c.operands) == 0 {
			c.class = classNetwork
			c.purpose = effect.Install
		}
	case "ps":
		if slices.ContainsFunc(c.operands, func(w word) bool { return w.kind != exact || w.contains("e") }) || c.has("-e") && c.has("-x") {
			c.doubt("ps e prints environments, which may hold credentials")
		}
	case "printenv":
		if len(c.operands) == 0 || !allExact(c.operands) || slices.ContainsFunc(texts(c.operands), isSecretVariable) {
			c.doubt("the environment may hold credentials")
		}
	default:
		if action, ok := strings.CutPrefix(code, "git "); ok {
			c.git(action)
		} else {
			c.prints(code)
		}
	}
}

// takeOperands returns the operands, which then get no roles.
func (c *call) takeOperands() []word {
	operands := c.operands
	c.operands = nil
	c.roles = nil
	return operands
}
