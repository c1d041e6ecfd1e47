// Package sandbox tests "knotrust run" from outside, on Linux. Every secret,
// socket and server in it is a canary that the test has made.
package sandbox
