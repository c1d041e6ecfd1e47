package main

import (
	"strings"
	"testing"
)

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("boom") }

// No input makes the built program panic, so this runs the command in process.
func TestHookDeniesOnAPanic(t *testing.T) {
	const why = "knotrust denied this call: internal error: boom"
	const nested = `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"WHY"}}`
	for host, want := range map[string]string{
		"claude":  nested,
		"codex":   nested,
		"gemini":  `{"decision":"deny","reason":"WHY"}`,
		"copilot": `{"permissionDecision":"deny","permissionDecisionReason":"WHY"}`,
		"cursor":  `{"permission":"deny","user_message":"WHY","agent_message":"WHY"}`,
	} {
		var stdout, stderr strings.Builder
		code := run(t.Context(), []string{"knotrust", "hook", host}, panickingReader{}, &stdout, &stderr)
		if code != 2 || stdout.String() != strings.ReplaceAll(want, "WHY", why)+"\n" || stderr.String() != why+"\n" {
			t.Errorf("%s: exit %d\n%s%s", host, code, &stdout, &stderr)
		}
	}
}
