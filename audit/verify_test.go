package audit_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/knotrust/knotrust/audit"
	"github.com/knotrust/knotrust/internal/keys"
)

func hash(line string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(line))) }

// chained writes the format from its description: a record for each message.
func chained(messages ...string) (lines []string) {
	prev := "sha256:" + strings.Repeat("0", 64)
	for i, m := range messages {
		lines = append(lines, fmt.Sprintf(`{"v":1,"seq":%d,"prev":"%s","kind":"task","message":"%s"}`, i+1, prev, m))
		prev = hash(lines[i])
	}
	return lines
}

func join(lines ...string) string { return strings.Join(lines, "\n") + "\n" }

func at(lines []string, size int) audit.Checkpoint {
	return audit.Checkpoint{Size: uint64(size), Head: hash(lines[size-1])}
}

func TestVerify(t *testing.T) {
	l := chained("a", "b", "c", "d", "é")
	log, end := join(l...), []audit.Checkpoint{at(l, 5)}
	rewritten := join(chained("a", "b", "X", "d", "é")...)
	long := chained(slices.Repeat([]string{"a", strings.Repeat("b", 700_000), "c"}, 8)...)
	for _, tc := range []struct {
		name, log   string
		checkpoints []audit.Checkpoint
		want        string
	}{
		{"empty", "", nil, "0 records"},
		{"whole", log, []audit.Checkpoint{at(l, 5), at(l, 2), at(l, 2), {}}, "5 records"},
		{"as saved on Windows", "\uFEFF" + strings.ReplaceAll(log, "\n", "\r\n\r\n"), end, "5 records"},
		{"no last newline", strings.TrimSpace(log), end, "5 records"},
		{"long lines", join(long...), []audit.Checkpoint{at(long, 24)}, "24 records"},
		{"altered", strings.Replace(log, `"c"`, `"X"`, 1), nil, "record 3 is bad: it was altered: its hash"},
		{"prev altered", strings.Replace(log, hash(l[1]), hash(""), 1), nil, "record 3 is bad: it was altered: its prev"},
		{"last but one altered", strings.Replace(log, `"d"`, `"X"`, 1), nil, "record 4 is bad: its hash is not the prev of record 5"},
		{"removed", join(l[0], l[1], l[3], l[4]), nil, "record 3 is bad: record 4 stands in its place"},
		{"repeated", join(l[0], l[1], l[1]), nil, "record 3 is bad: record 2 stands"},
		{"start missing", join(l[1:]...), nil, "record 1 is bad: record 2 stands"},
		{"cut inside a line", log[:len(log)-5], nil, "record 5 is bad: it is not valid JSON"},
		{"no log", "hello\n", nil, "record 1 is bad: it does not start with"},
		{"later version", log + `{"v":2}`, nil, "record 6 is bad: it has version 2"},
		{"shortened", join(l[:3]...), nil, "3 records"},
		{"shortened, with a checkpoint", join(l[:3]...), end, "record 4 is bad: it is missing"},
		{"rewritten", rewritten, nil, "5 records"},
		{"rewritten, with checkpoints", rewritten, []audit.Checkpoint{at(l, 2), at(l, 4)},
			"record 4 is bad: it is not the record that a checkpoint fixed: the log was rewritten here, or earlier (from record 3 on)"},
	} {
		size, _, err := audit.Verify(iotest.HalfReader(strings.NewReader(tc.log)), tc.checkpoints...)
		got := fmt.Sprint(size, " records")
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestEveryAlteredByteNamesItsRecord(t *testing.T) {
	lines := chained("a", "b", "c", "d")
	log := []byte(join(lines...))
	for i := range log {
		altered := bytes.Clone(log)
		altered[i] ^= 1
		_, _, err := audit.Verify(bytes.NewReader(altered), at(lines, 4))
		want := uint64(bytes.Count(log[:i], []byte("\n")) + 1)
		if bad, ok := errors.AsType[*audit.RecordError](err); !ok || bad.Seq != want {
			t.Errorf("byte %d of record %d: %v", i, want, err)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestVerifyBadInput(t *testing.T) {
	broken := errors.New("disk error")
	if _, _, err := audit.Verify(io.MultiReader(strings.NewReader(join(chained("a")...)+`{"v`), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("a failed read: %v", err)
	}
	if _, _, err := audit.Verify(endless{}); err == nil || !strings.Contains(err.Error(), "longer than 64 MiB") {
		t.Errorf("an endless line: %v", err)
	}
}

func TestCheckpoint(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	stranger, _, _ := ed25519.GenerateKey(nil)
	want := audit.Checkpoint{Project: "p", Size: 3, Head: hash("x"), Time: time.Unix(9, 0).UTC()}
	token, err := want.Sign(key)
	if err != nil {
		t.Fatal(err)
	}
	got, err := audit.OpenCheckpoint(token, stranger, public)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v; checkpoint (-want +got):\n%s", err, diff)
	}
	if _, err := audit.OpenCheckpoint(token, stranger); err == nil {
		t.Error("accepted an untrusted key")
	}
	for i := range token {
		altered := []byte(token)
		altered[i] ^= 1
		if _, err := audit.OpenCheckpoint(string(altered), public); err == nil {
			t.Errorf("accepted a token altered at byte %d", i)
		}
	}
	for typ, cause := range map[string]string{"knotrust-grant+jwt": "wrong typ", "knotrust-checkpoint+jwt": "version 2"} {
		other, _ := keys.Sign(key, typ, []byte(`{"v":2}`))
		if _, err := audit.OpenCheckpoint(other, public); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}

// FuzzVerify checks that a checkpoint lets only the true records through.
func FuzzVerify(f *testing.F) {
	lines := chained("a", "b")
	f.Add(join(lines...))
	f.Add("\uFEFF" + strings.Join(lines, "\r\n"))
	f.Fuzz(func(t *testing.T, log string) {
		_, _, err := audit.Verify(strings.NewReader(log), at(lines, 2))
		if err == nil && !strings.HasPrefix(strings.NewReplacer("\r", "", "\n", "", "\uFEFF", "").Replace(log), lines[0]+lines[1]) {
			t.Errorf("accepted %q", log)
		}
	})
}
