package shell

import (
	"cmp"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/knotrust/knotrust/entities/internal/effect"
)

// verdict holds the results that a test of find may have.
type verdict uint8

const (
	yes verdict = 1 << iota
	no
	maybe = yes | no
)

func verdictOf(ok bool) verdict {
	if ok {
		return yes
	}
	return no
}

// candidate is a file that find looks at.
type candidate struct {
	name string
	mode fs.FileMode
	// vague is true if its type is not known.
	vague, pruned bool
}

// predicate is a part of find's expression. sure says that it is certainly reached.
type predicate func(file *candidate, sure bool) verdict

// finder reads find's expression, and works out which files reach each action.
type finder struct {
	*call
	args        []word
	roots       []string
	least, most int
	// lost is true if the files cannot be listed, and unpruned if -prune does nothing.
	lost, unpruned bool
	// sample is the first pattern for names.
	sample string
	// printed are the files that reach -print; noisy says that more is printed.
	printed     []string
	acts, noisy bool
	// actions run once the whole expression is read.
	actions []func()
	search  func()
}

func (c *call) find(args []word) {
	f := &finder{call: c, args: args, most: math.MaxInt}
	for len(f.args) > 0 && f.args[0].kind == exact && in(f.args[0].text, "-H -L -P -E") {
		f.lost = f.next().is("-L") || f.lost
	}
	for len(f.args) > 0 && (f.args[0].kind != exact || !f.args[0].dashed() && !in(f.args[0].text, "( !")) {
		root := f.next()
		c.use(root, effect.List)
		names, known := root.values()
		f.roots = append(f.roots, names...)
		f.lost = f.lost || !known || root.loose
	}
	if len(f.roots) == 0 {
		f.roots = []string{"."}
		c.use(literal("."), effect.List)
	}
	test := f.or(0)
	if len(f.args) > 0 {
		c.doubt("the expression of find is not understood")
	}
	if !f.acts {
		test = both(test, record(&f.printed, yes))
	}
	w := c.w
	f.search = sync.OnceFunc(func() { f.visit(w, test) })
	for _, act := range f.actions {
		act()
	}
	if !f.noisy {
		c.out = func() word { return f.names(&f.printed) }
	}
}

func (f *finder) next() word {
	if len(f.args) == 0 {
		f.doubt("the expression of find ends too soon")
		return literal("")
	}
	arg := f.args[0]
	f.args = f.args[1:]
	if arg.loose {
		f.doubt(arg.text + " may be any number of words")
	}
	return arg
}

func (f *finder) at(words string) bool {
	return len(f.args) > 0 && f.args[0].kind == exact && in(f.args[0].text, words)
}

func (f *finder) or(depth int) predicate {
	terms := []predicate{negated(f.and(depth))}
	for f.at("-o -or") {
		f.next()
		terms = append(terms, negated(f.and(depth)))
	}
	return negated(both(terms...))
}

func (f *finder) and(depth int) predicate {
	var terms []predicate
	for len(f.args) > 0 && !f.at("-o -or )") {
		if f.at("-a -and") {
			f.next()
		} else {
			terms = append(terms, f.term(depth))
		}
	}
	return both(terms...)
}

func both(terms ...predicate) predicate {
	return func(file *candidate, sure bool) (result verdict) {
		for _, term := range terms {
			v := term(file, sure)
			result |= v & no
			if v == no {
				return no
			}
			sure = sure && v == yes
		}
		return result | yes
	}
}

func negated(term predicate) predicate {
	return func(file *candidate, sure bool) verdict {
		v := term(file, sure)
		return v&yes<<1 | v&no>>1
	}
}

func always(v verdict) predicate { return func(*candidate, bool) verdict { return v } }

func record(names *[]string, v verdict) predicate {
	return func(file *candidate, _ bool) verdict {
		if len(*names) <= maxNames {
			*names = append(*names, file.name)
		}
		return v
	}
}

func (f *finder) term(depth int) predicate {
	if depth > maxDepth {
		f.err = errDeep
		f.args = nil
		return always(maybe)
	}
	arg := f.next()
	switch name := arg.text; {
	case arg.kind != exact:
		f.doubt(name + " is not known")
	case in(name, "! -not"):
		return negated(f.term(depth + 1))
	case name == "(":
		inner := f.or(depth + 1)
		f.next()
		return inner
	case in(name, "-name -iname -path -ipath -wholename -iwholename"):
		return f.matching(name, f.next())
	case name == "-type":
		return ofType(f.next())
	case name == "-maxdepth":
		if n, err := strconv.Atoi(f.next().text); err == nil {
			f.most = n
		} else {
			f.most = math.MaxInt
		}
		return always(yes)
	case name == "-mindepth":
		n, err := strconv.Atoi(f.next().text)
		f.least = n
		f.unpruned = f.unpruned || err != nil
		return always(yes)
	case name == "-prune":
		return func(file *candidate, sure bool) verdict {
			file.pruned = file.pruned || sure && !f.unpruned
			return yes
		}
	case in(name, "-depth -d"):
		f.unpruned = true
	case name == "-follow":
		f.lost = true
	case in(name, "-empty -executable -readable -writable -nouser -nogroup -xdev -mount -daystart -noleaf -true -false -quit"):
	case in(name, "-size -mtime -mmin -atime -amin -ctime -cmin -perm -user -group -uid -gid -links -inum"),
		in(name, "-regex -iregex -regextype -lname -ilname -xtype -newermt -newerct -fstype"):
		f.next()
	case in(name, "-newer -anewer -cnewer -samefile"):
		f.use(f.next(), effect.List)
	default:
		return f.action(name)
	}
	return always(maybe)
}

func (f *finder) matching(test string, glob word) predicate {
	fold := func(text string) string { return text }
	if test[1] == 'i' {
		fold = strings.ToLower
	}
	match, ok := matcher(fold(glob.text))
	if !ok || glob.kind != exact {
		return always(maybe)
	}
	if !in(test, "-name -iname") {
		return func(file *candidate, _ bool) verdict { return verdictOf(match(fold(file.name))) }
	}
	f.sample = cmp.Or(f.sample, glob.text)
	return func(file *candidate, _ bool) verdict { return verdictOf(match(fold(path.Base(file.name)))) }
}

func ofType(letter word) predicate {
	mode, known := map[string]fs.FileMode{"f": 0, "d": fs.ModeDir, "l": fs.ModeSymlink}[letter.text]
	return func(file *candidate, _ bool) verdict {
		if !known || letter.kind != exact || file.vague {
			return maybe
		}
		return verdictOf(file.mode.Type() == mode)
	}
}
