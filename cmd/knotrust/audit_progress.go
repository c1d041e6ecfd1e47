package main

import (
	"bytes"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

// progressAfter is how much is read before there is anything to wait for.
const progressAfter = 16 << 20

// withProgress shows a bar on a terminal while a long r is read. measure says
// how much of total some bytes are; with a total of 0 the bar only spins.
func withProgress(c *cli.Context, r io.Reader, total int64, measure func([]byte) int) (shown io.Reader, done func()) {
	out, ok := c.App.ErrWriter.(*os.File)
	if !ok || !term.IsTerminal(int(out.Fd())) {
		return r, func() {}
	}
	if total == 0 {
		total = -1
	}
	p := &progress{measure: measure, bar: progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(out), progressbar.OptionSetDescription("verifying"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0))}
	return io.TeeReader(r, p), func() {
		if p.read > progressAfter {
			_ = p.bar.Clear()
		}
	}
}

type progress struct {
	bar         *progressbar.ProgressBar
	measure     func([]byte) int
	read, count int64
}

func (p *progress) Write(data []byte) (int, error) {
	p.count += int64(p.measure(data))
	p.read += int64(len(data))
	if p.read > progressAfter {
		_ = p.bar.Set64(p.count) // a live log may outgrow the total
	}
	return len(data), nil
}

func countLines(data []byte) int { return bytes.Count(data, []byte("\n")) }
