// Package roster tells the sandboxes of one workspace about each other.
//
// An entry is a lock on one byte of an empty file, so the kernel withdraws it
// when its owner ends, however that happens.
package roster
