//go:build !linux

// Command probe is for Linux only.
package main

func main() {}
