//go:build linux && !amd64 && !arm64

package broker

// architecture is 0 where the broker does not know every call that it must stop.
const architecture = 0

var olderOpen []int32

func olderCalls() table { return nil }
