// Package bench measures the built binary, each time beside a baseline and
// interleaved with it, so that the results are ratios within one run. Run it
// with "make bench"; docs/performance.md has the method and the figures.
package bench
