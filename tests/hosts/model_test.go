package hosts_test

import "github.com/knotrust/knotrust/internal/testenv/realhost"

type object = realhost.Object

func marshal[T any](value T) string { return realhost.JSON(value) }
