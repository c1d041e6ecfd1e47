package paths

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

// FuzzGlob checks the short cuts against the matcher: expanding braces changes
// no answer, and a name that the filter passes over matches as any other would.
func FuzzGlob(f *testing.F) {
	for _, seed := range [][2]string{
		{"**/{a,b{c,d}}.env", "x/bd.env"}, {"src/**", "src"}, {`a\{b,c\}`, "a{b,c}"}, {"**/[{,]x", ",x"}, {"a/*", "a/b"},
		{"{,.}b/**", ".b"}, {"**/a/*/c.go", "x/a/b/c.go"}, {"a[!x]b/c", "a/b/c"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, file string) {
		odd := CheckGlob(pattern) != nil || path.Clean("/"+pattern) != "/"+pattern || strings.ContainsAny(pattern[:1], "~!")
		// Braces that make or break a "/" or a "**" are read as the choices that they spell.
		odd = odd || strings.Contains(pattern, "{") && slices.ContainsFunc(choices(pattern), func(choice string) bool {
			return path.Clean("/"+choice) != "/"+choice || strings.Count(choice, "**") != strings.Count(pattern, "**")
		})
		if odd || path.Clean("/"+file) != "/"+file || file == "" || !ascii(pattern+file) || strings.Contains(pattern+file, anyName) {
			return
		}
		set := style{}.compile(pattern)
		matches := func(file string) bool { return set.matches(&name{exact: views{atWorkspace: file}}) }
		if want := doublestar.MatchUnvalidated(pattern, file); want && !matches(file) {
			t.Errorf("%q must match %q", pattern, file)
		}
		var filter nameFilter
		filter.add(set)
		if matches(file) && !filter.singlesOut(fold(path.Base(file))) && !matches(path.Join(path.Dir(file), anyName)) {
			t.Errorf("a walk would miss that %q matches %q", pattern, file)
		}
		filter.addAll(set)
		names := strings.Split(file, "/")
		for i, each := range names {
			if !filter.singlesOut(fold(each)) {
				names[i] = anyName
			}
		}
		if !filter.singlesOut(anyName) && matches(file) != matches(path.Join(names...)) {
			t.Errorf("%q tells %q from its shape %q", pattern, file, names)
		}
	})
}

func TestBuiltInGlobsAreValid(t *testing.T) {
	for _, text := range slices.Concat(
		secretFiles, secretFolders, samples, pemFiles, secretLists, settingsFiles, keyFiles,
		protectedFiles, sensitiveFiles, dependencyCaches, readableFolders, systemData, hostSettings(),
	) {
		if err := CheckGlob(text); err != nil {
			t.Errorf("%q %v", text, err)
		}
	}
}
