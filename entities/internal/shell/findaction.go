package shell

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

func (f *finder) action(name string) predicate {
	f.acts = true
	if in(name, "-print -print0") {
		return record(&f.printed, yes)
	}
	f.noisy = true
	reached := new([]string)
	switch name {
	case "-ls":
	case "-printf":
		f.next()
	case "-fprint", "-fprint0", "-fls", "-fprintf":
		f.use(f.next(), effect.Write)
		if name == "-fprintf" {
			f.next()
		}
	case "-delete":
		f.class = classFiles
		f.unpruned = true
		f.reshapes++
		f.actions = append(f.actions, func() {
			f.use(word{kind: choice, choices: f.roots}, effect.Write)
			names := f.names(reached)
			f.apply("remove", names)
			if names.kind != choice {
				names.choices = f.roots
			}
			var paths []string
			for _, name := range names.choices {
				// It removes a folder only if that is empty.
				if path := f.w.path(name); names.kind != choice || !isDir(path) {
					paths = append(paths, path)
				}
			}
			f.destroys(paths...)
		})
	case "-exec", "-ok", "-execdir", "-okdir":
		f.execute(name, reached)
	default:
		f.doubt("the flag " + name + " of find is not in the command table")
	}
	return record(reached, maybe)
}

func (f *finder) execute(action string, reached *[]string) {
	var command []word
	for len(f.args) > 0 && !f.at(";") && (!f.at("+") || len(command) == 0 || !command[len(command)-1].is("{}")) {
		arg := f.next()
		if arg.kind != exact && !arg.numeric() {
			f.doubt(arg.text + " is not known, and could end the command")
		}
		command = append(command, arg)
	}
	many := f.next().is("+")
	if action != "-exec" {
		f.doubt("find " + action + " is not followed")
	}
	f.actions = append(f.actions, func() {
		if slices.ContainsFunc(command, func(w word) bool { return strings.Contains(w.text, "{}") }) {
			names := f.names(reached)
			names.loose = many
			command = f.substitute(command, "{}", names)
		}
		f.run(command, nil)
	})
}

// names returns the files that may reach an action.
func (f *finder) names(reached *[]string) word {
	f.search()
	if f.lost {
		return word{text: "{}", loose: true}
	}
	return listing(*reached, f.roots[0]+"/"+cmp.Or(f.sample, "…"))
}

func (f *finder) visit(w world, test predicate) {
	cost := 1 + len(f.words)/16
	descend := func(file candidate, depth int) bool {
		if depth >= f.least && f.spend(cost) {
			test(&file, true)
		}
		return !file.pruned && depth < f.most
	}
	for _, root := range f.roots {
		dir := w.path(root)
		info, err := os.Lstat(reachable(dir))
		top := candidate{name: root, vague: err != nil || isLink(dir)}
		if err == nil {
			top.mode = info.Mode()
		}
		f.lost = f.lost || dir == ""
		if !f.lost && descend(top, 0) {
			f.lost = !f.walk(dir, func(rel string, entry fs.DirEntry) bool {
				return descend(candidate{name: strings.TrimSuffix(root, "/") + "/" + rel, mode: entry.Type()}, 1+strings.Count(rel, "/"))
			})
		}
	}
}
