//go:build !linux

package sandbox

// IsCredential is false here, where nothing is hidden.
func IsCredential(_, _ string) bool { return false }
