package sandbox

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/knotrust/knotrust/entities"
	"github.com/knotrust/knotrust/internal/gitrepo"
	"github.com/knotrust/knotrust/internal/model"
	"github.com/knotrust/knotrust/internal/sandbox/broker"
)

// gitWords returns the command line of a thread, if it runs a git that the sandbox cannot
// have written. A program can put its own code into git, so this guards only against mistakes.
func (p *policy) gitWords(thread int) (words []string, isGit bool) {
	process := "/proc/" + strconv.Itoa(thread)
	program, _ := os.Readlink(process + "/exe")
	if filepath.Base(program) != "git" || !withinAny(p.system, program) && !withinAny(p.tools, program) {
		return nil, false
	}
	line, _ := os.ReadFile(process + "/cmdline")
	return strings.Split(string(line), "\x00"), true
}

// gitCommand returns the word of git's command line that says what it is to do.
func gitCommand(words []string) string {
	for i := 1; i < len(words); i++ {
		switch {
		case slices.Contains([]string{"-c", "-C", "--git-dir", "--work-tree"}, words[i]):
			i++
		case !strings.HasPrefix(words[i], "-"):
			return words[i]
		}
	}
	return ""
}

func hasAny(words []string, wanted ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// isGitsBookkeeping reports whether a change is one that git makes in the workspace's repository as it commits and merges.
func (p *policy) isGitsBookkeeping(change broker.Change) bool {
	if p.git == nil || change.Type != broker.Regular && change.Type != broker.Folder || !within(p.git.Common(), change.Real) {
		return false
	}
	return isBookkeeping(p.inGitFolder(change.Real))
}

// gitFolderOf returns the folder of the repository, or of the submodule, that holds one of the workspace's git files.
func (p *policy) gitFolderOf(file string) string {
	folder := p.git.Common()
	for end := len(folder) + 1; end < len(file); end++ {
		isModule := file[end] == '/' && inModules().MatchString(file[len(folder):end])
		if isModule && isFile(file[:end]+"/HEAD") && isFile(file[:end]+"/config") { // which no program in the sandbox can have made
			folder = file[:end]
		}
	}
	return folder
}

var inModules = pattern(`^(/worktrees/[^/]+)?/modules/.`)

// inGitFolder returns the path of one of the workspace's git files, with one name for any submodule's.
func (p *policy) inGitFolder(file string) string {
	folder := p.gitFolderOf(file)
	if folder == p.git.Common() {
		return file[len(folder):]
	}
	return "/modules/any" + file[len(folder):]
}

// bookkeeping matches the paths in a git folder that hold data and no settings. Any
// other may make git run a program, or read its settings from elsewhere.
var bookkeeping = pattern(`^(/worktrees/[^/]+|/modules/[^/]+)*/(` +
	`(objects|refs|logs|reftable|rr-cache|rebase-merge|rebase-apply|sequencer|lfs/(objects|tmp|cache))(/.*)?|lfs|` +
	`([A-Z][A-Z_]*|index|sharedindex[._][^/]+|index\.stash\.\d+|next-index-\d+|packed-refs|shallow|gc\.(pid|log)|info/refs(_\w+)?)` +
	`(\.lock|\.new)?)$`)

func isBookkeeping(rest string) bool {
	return bookkeeping().MatchString(rest) && !namesSettings(strings.ToLower(rest))
}

// namesSettings catches a submodule whose name makes its settings look like another's data, and a file system that ignores case.
func namesSettings(rest string) bool {
	if strings.Contains(rest+"/", "/refs/replace/") { // which makes git read one commit for another
		return true
	}
	isSettings := slices.Contains([]string{"config", "config.worktree", "commondir", "gitdir", "hooks"}, path.Base(rest))
	if strings.Contains(rest, "/modules/") && (isSettings || strings.Contains(rest, "/hooks/")) {
		return true
	}
	if strings.Contains(rest, "/refs/heads/") || strings.Contains(rest, "/refs/tags/") { // where any other name is a branch's
		return path.Base(rest) == "head"
	}
	return isSettings || strings.HasSuffix(rest, "alternates")
}

var errRepository = errors.New("git would take its folder for a repository, and run what the settings there name")

// makesNoRepository refuses to make any folder look like a git folder, or to change the settings of one that does.
func (p *policy) makesNoRepository(change broker.Change) bool {
	writes := change.Operation == broker.Create || change.Operation == broker.Overwrite
	if !writes || change.Type == broker.Folder || strings.Contains(change.Real, "/.git/") || p.isGitsBookkeeping(change) {
		return true
	}
	dir, name := path.Split(change.Real)
	isHead := name == "HEAD" || strings.EqualFold(name, "HEAD") && exists(p.checkouts[0]+"/.GIT") // where case is ignored
	isSettings := (strings.EqualFold(name, "config") || strings.EqualFold(name, "commondir")) && isFile(dir+"HEAD")
	isHook := strings.HasSuffix(dir, "/hooks/") && isFile(dir+"../HEAD")
	if !isHead && !isSettings && !isHook {
		return true
	}
	id := p.idOf(change.Real)
	installs := len(p.registries()) > 0 && (strings.Contains(id, "node_modules/") || strings.Contains(id, "/site-packages/"))
	if installs || p.warrant.Approved && p.isAllowed(model.WriteFiles, id) {
		return true
	}
	p.report.fail(model.WriteFiles, id, model.Forbidden, errRepository)
	return false
}

func isFile(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && !info.IsDir()
}

// changedByHelpers matches the folders in which an editor or git-lfs works for git.
var changedByHelpers = pattern(`^(/(worktrees|modules)/[^/]+)*/(rebase-merge|rebase-apply|lfs/tmp|lfs/cache)/`)

var errHistory = errors.New("it is the repository's history, which undo cannot keep, so only git may remove it")

// sparesHistory keeps a program such as rm from destroying commits and branches.
func (p *policy) sparesHistory(thread int, change broker.Change) bool {
	if !p.isGitsBookkeeping(change) || changedByHelpers().MatchString(p.inGitFolder(change.Real)) {
		return true
	}
	removes := change.Operation == broker.Remove || change.Operation == broker.MoveAway
	overwrites := change.Operation == broker.Overwrite || change.Operation == broker.Replace
	replacesObject := overwrites && strings.Contains(change.Real, "/objects/")
	name := path.Base(change.Real)
	isDraft := strings.HasSuffix(name, ".lock") || strings.HasSuffix(name, "MSG") ||
		strings.HasPrefix(name, "tmp_") && strings.Contains(change.Real, "/objects/")
	if !removes && !replacesObject || isDraft {
		return true
	}
	_, isGit := p.gitWords(thread)
	if !isGit {
		p.report.fail(model.WriteFiles, p.idOf(p.git.Common()), model.Forbidden, errHistory)
	}
	return isGit
}

// excludes returns git's own list of ignored files with the untracked secrets added,
// so that "git add -A" passes them by. It is nil for any other read.
func (p *policy) excludes(r broker.Read) []byte {
	if p.git == nil || r.Real != p.git.Common()+"/info/exclude" {
		return nil
	}
	words, _ := p.gitWords(r.Thread)
	top, _ := os.Readlink("/proc/" + strconv.Itoa(r.Thread) + "/cwd")
	repository, found := gitrepo.Find(top)
	if !hasAny(words, "add", "stash", "clean") || !found || repository.Common() != p.git.Common() {
		return nil
	}
	untracked, err := repository.Run("ls-files", "-z", "--others", "--exclude-standard")
	text, readErr := os.ReadFile(r.Real)
	if err != nil || readErr != nil {
		return nil
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	for name := range strings.FieldsFuncSeq(string(untracked), func(c rune) bool { return c == 0 }) {
		answer, judged := p.screen(entities.Access{Action: model.ReadFiles, Path: repository.Path(name), Exists: true})
		if !judged || answer.Has(model.Secret) && len(p.standing(answer)) > 0 {
			text = append(text, "\n/"+escape.Replace(name)...)
		}
	}
	return append(text, '\n')
}
