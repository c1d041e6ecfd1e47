package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os/exec"
	"time"
)

// A notify command is stopped after notifyLimit; Close waits notifyGrace for it.
const (
	notifyLimit = time.Minute
	notifyGrace = 2 * time.Second
)

// notify runs the user's command with the redacted request on its input.
func notify(command []string, dir string, request *Held) {
	ctx, cancel := context.WithTimeout(context.Background(), notifyLimit)
	defer cancel()
	data, err := json.Marshal(request)
	if err == nil {
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Dir, cmd.WaitDelay = dir, notifyGrace
		cmd.Stdin = bytes.NewReader(append(data, '\n'))
		err = cmd.Run()
	}
	if err != nil {
		slog.Warn("the notify command failed", "approval", request.ID, "error", err)
	}
}

func (g *Gate) awaitNotifications() {
	done := make(chan struct{})
	go func() {
		g.notifying.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(notifyGrace):
	}
}
