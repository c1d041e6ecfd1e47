package shell

import "github.com/knotrust/knotrust/entities/internal/patch"

// applyPatch handles Codex's apply_patch, which takes the patch as its operand or its input.
func (c *call) applyPatch() {
	operands := c.takeOperands()
	if len(operands) == 0 {
		operands = []word{c.stdin.value()}
	}
	for _, text := range operands {
		if text.kind != exact {
			c.doubt("the patch is not known")
			continue
		}
		files, err := patch.Parse(text.text)
		if err != nil {
			c.doubt(err.Error())
		}
		for _, f := range files {
			c.doubt(c.touch(c.w, literal(f.Path), f))
		}
	}
}
