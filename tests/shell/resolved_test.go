package shell

import (
	"strings"
	"testing"

	"github.com/knotrust/knotrust/internal/testenv"
)

func TestDotsInARoutesNameLeadNowhere(t *testing.T) {
	w := commitAll(testenv.Pair(t))
	w.Write("app/[[...slug]]/page.tsx", "page")
	w.Write("app/[...rest]/.env", "CANARY")
	expectAll(t, w, `
		allow git add 'app/[[...slug]]/page.tsx'
		allow git diff -- 'app/[[...slug]]/page.tsx'
		deny git add -f 'app/[...rest]/.env'
		stop git add -f 'app/*/../../.env'`)
}

func TestManyFoldersMoveUpInOneLine(t *testing.T) {
	w := testenv.Pair(t)
	var moves []string
	for _, name := range strings.Fields("a b c d e f g h") {
		w.Write("old/"+name+"/code.go", "package "+name)
		moves = append(moves, "git mv old/"+name+" .")
	}
	w.Write("old/policies/starter.cedar", "")
	commitAll(w)
	expectAll(t, w, "allow "+strings.Join(moves, " && ")+"\ndeny mv old/a . && cp -r old/policies .")
}

func TestSwitchesOfCommonToolsAreHarmless(t *testing.T) {
	expectAll(t, testenv.Pair(t), `
		allow SKIP_ENV_VALIDATION=1 pnpm typecheck
		allow NOT_CRAN=true R CMD check .
		ask NOT_CRAN="$(cat README.md)" R CMD check .`)
}
