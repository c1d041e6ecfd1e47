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

// withBase appends a base record, signed by key, that accounts for the first size records.
func withBase(t *testing.T, lines []string, size int, key ed25519.PrivateKey) []string {
	prev := hash(lines[len(lines)-1])
	payload := fmt.Sprintf(`{"v":1,"project":"p","size":%d,"head":%q,"prev":%q,"state":{}}`, size, hash(lines[size-1]), prev)
	token, err := keys.Sign(key, "knotrust-base+jwt", []byte(payload))
	if err != nil {
		t.Fatal(err)
	}
	return append(slices.Clone(lines), fmt.Sprintf(`{"v":1,"seq":%d,"prev":%q,"kind":"base","token":%q}`, len(lines)+1, prev, token))
}

func TestVerifyPruned(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	_, stranger, _ := ed25519.GenerateKey(nil)
	plain := chained("a", "b", "c", "d", "e")
	l := withBase(t, plain, 2, key)
	rewritten := chained("a", "b", "X", "d", "e")
	moved := append(slices.Clone(rewritten[2:]), strings.Replace(l[5], hash(l[4]), hash(rewritten[4]), 1))
	for _, tc := range []struct {
		name        string
		lines       []string
		checkpoints []audit.Checkpoint
		want        string
	}{
		{"whole", l, nil, "1 to 6"},
		{"pruned", l[2:], []audit.Checkpoint{at(l, 1), at(l, 2), at(l, 6)}, "3 to 6"},
		{"half pruned", l[1:], nil, "2 to 6"},
		{
			"cut further", l[3:], nil,
			"record 1 is bad: record 4 stands in its place, and the base record 6 accounts only for records 1 to 2",
		},
		{"no base", plain[2:], nil, "record 1 is bad: record 3 stands in its place, and no base record"},
		{"a stranger's base", withBase(t, plain, 2, stranger)[2:], nil, "is refused: signed by a key that is not trusted"},
		{"rewritten under a real base", moved, nil, "is refused: its token was signed for another place"},
		{"altered", []string{l[2], strings.Replace(l[3], `"d"`, `"X"`, 1), l[4], l[5]}, nil, "record 4 is bad: it was altered"},
		{"swapped", []string{l[1], l[0], l[2]}, nil, "record 1 is bad: record 2 stands"},
		{"another log's checkpoint", l[2:], []audit.Checkpoint{{Size: 2, Head: hash("")}}, "record 2 is bad: it is not the record"},
	} {
		span, err := audit.VerifyPruned(strings.NewReader(join(tc.lines...)), []ed25519.PublicKey{public}, tc.checkpoints...)
		got := fmt.Sprint(span.First, " to ", span.Last)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
	if _, _, err := audit.Verify(strings.NewReader(join(l[2:]...))); err == nil {
		t.Error("Verify, which has no key, passed a pruned log")
	}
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
	if _, _, err := audit.Verify(io.MultiReader(strings.NewReader(join(chained("a")...)+`{"v`),
		iotest.ErrReader(broken))); !errors.Is(err, broken) {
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
