package objects

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"

	"github.com/knotrust/knotrust/internal/gitrepo"
)

// Blob is a version of a file.
type Blob struct {
	ID, Name string
	// Secret is false for one that is hidden only by a forbid.
	Secret bool
}

// Judge says what is hidden from one caller under one set of rules.
type Judge struct {
	// Key differs between judges that may answer differently.
	Key string
	// Hides takes the name of a file, and its text, which it asks for only if that matters.
	Hides func(name string, text func() []byte) (hidden, secret bool, err error)
	// OnDisk returns the secrets in the working trees, with each id that git might give them.
	OnDisk func() []Blob
}

// Store is the objects of one repository.
type Store struct {
	Repository gitrepo.Repository
	// dir keeps the catalogue and the masked packs.
	dir string
}

// Open returns the store of a repository, which keeps what it learns below a folder.
func Open(repository gitrepo.Repository, storage string) *Store {
	return &Store{Repository: repository, dir: filepath.Join(storage, digest(repository.Common()))}
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

func (s *Store) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.dir, "lock"))
	return lock, lock.Lock()
}

// catalogue is what is known of a history. It only grows, so removing a branch uncovers no secret.
type catalogue struct {
	// Tips are the commits whose history has been looked through, and Names all the names in it.
	Tips, Names []string
	// Shallow is a digest of where that history was cut off, and Indexes has the size and time of each index that was read.
	Shallow string
	Indexes map[string]string
	// Suspects are the names of which some judge may hide a version, and Versions are all of those.
	Suspects map[string]bool
	Versions []Blob
	Verdicts map[string]verdicts
	// Named holds the blobs that a secret on disk shares with a file that git has under another name, such as a sample.
	Named map[string]bool
}

// verdicts is what one judge has said of the first names and versions of a catalogue.
type verdicts struct {
	Names, Versions int
	Hidden          []Blob
}

// maxJudges bounds the verdicts that are kept, since each change of the rules makes a new judge.
const maxJudges = 16

// Hidden returns the blobs in the history and the index that a judge hides. It
// looks only through what is new, and the first time that is everything.
func (s *Store) Hidden(judge Judge) ([]Blob, error) {
	lock, err := s.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	file := filepath.Join(s.dir, "catalogue")
	u := &update{Store: s, judge: judge, catalogue: readCatalogue(file)}
	if err := u.run(); err != nil || !u.changed {
		return u.Verdicts[judge.Key].Hidden, err
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(u.catalogue); err != nil {
		return nil, err
	}
	return u.Verdicts[judge.Key].Hidden, atomic.WriteFile(file, &data)
}

// readCatalogue returns an empty one if there is none that can be read.
func readCatalogue(file string) catalogue {
	c := catalogue{Indexes: map[string]string{}, Suspects: map[string]bool{}, Verdicts: map[string]verdicts{}, Named: map[string]bool{}}
	data, _ := os.ReadFile(file)
	if len(data) > 0 && gob.NewDecoder(bytes.NewReader(data)).Decode(&c) != nil {
		return readCatalogue(os.DevNull)
	}
	return c
}

// update brings a catalogue up to date.
type update struct {
	*Store
	catalogue
	judge   Judge
	changed bool
	// names and versions index the catalogue's.
	names    map[string]bool
	versions map[Blob]bool
}

func (u *update) run() error {
	last := u.Verdicts[u.judge.Key]
	suspects := len(u.Suspects)
	for _, name := range u.Names[last.Names:] {
		if err := u.examine(name); err != nil {
			return err
		}
	}
	if len(u.Suspects) > suspects { // their earlier versions were passed by
		u.Tips = nil
		clear(u.Indexes)
	}
	if err := errors.Join(u.addCommitted(), u.addStaged()); err != nil {
		return err
	}
	now := verdicts{Names: len(u.Names), Versions: len(u.Versions), Hidden: last.Hidden}
	for _, blob := range u.Versions[last.Versions:] {
		hidden, secret, err := u.judgeVersion(blob)
		if err != nil {
			return err
		}
		if hidden {
			now.Hidden = append(now.Hidden, Blob{blob.ID, blob.Name, secret})
		}
	}
	u.changed = u.changed || now.Names != last.Names || now.Versions != last.Versions
	if len(u.Verdicts) > maxJudges {
		clear(u.Verdicts)
	}
	u.Verdicts[u.judge.Key] = now
	return nil
}

// examine takes a name for a suspect if it is hidden, or if that depends on the text.
func (u *update) examine(name string) error {
	wantsText := false
	hidden, _, err := u.judge.Hides(name, func() []byte {
		wantsText = true
		return nil
	})
	if hidden || wantsText {
		u.Suspects[name] = true
	}
	return err
}

func (u *update) judgeVersion(blob Blob) (hidden, secret bool, err error) {
	var unread error
	hidden, secret, err = u.judge.Hides(blob.Name, func() []byte {
		var text []byte
		text, unread = u.Text(blob.ID)
		return text
	})
	return hidden || unread != nil, secret || unread != nil, err // a partial clone may fetch it later
}

func (u *update) addCommitted() error {
	// A shallow clone can get more history under the same commits.
	cutOff, _ := os.ReadFile(filepath.Join(u.Repository.Common(), "shallow"))
	if shallow := digest(string(cutOff)); shallow != u.Shallow {
		u.Shallow = shallow
		u.Tips = nil
	}
	tips, err := u.Repository.Tips()
	if err != nil {
		return err
	}
	known := setOf(u.Tips)
	fresh := slices.DeleteFunc(slices.Clone(tips), func(tip string) bool { return known[tip] })
	if len(fresh) == 0 {
		return nil
	}
	err = u.Repository.EachVersion(fresh, u.Tips, u.add)
	if err != nil && u.Repository.IsPartial() { // it may fetch more at any time, so no tip is done with
		return u.Repository.EachPresentBlob(u.add)
	}
	u.Tips = slices.Sorted(maps.Keys(setOf(tips)))
	u.changed = true
	return err
}

func (u *update) add(id, name string) error {
	if u.names == nil {
		u.names = setOf(u.Names)
		u.versions = setOf(u.Versions)
	}
	if !u.names[name] {
		if err := u.examine(name); err != nil {
			return err
		}
		u.names[name] = true
		u.Names = append(u.Names, name)
	}
	blob := Blob{ID: id, Name: name}
	if u.Suspects[name] && !u.versions[blob] && !gitrepo.Empty(id) {
		u.versions[blob] = true
		u.Versions = append(u.Versions, blob)
	}
	return nil
}

func setOf[T comparable](members []T) map[T]bool {
	set := make(map[T]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}
