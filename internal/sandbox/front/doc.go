// Package front is the process that a caller of "knotrust run" waits for.
//
// It runs the same command line again as a child, passes signals on, and ends as
// the child tells it to. So the child can stay behind, as the broker of a server
// that was started with "&". It imports little, so that it can take over before
// most packages have started up.
package front
