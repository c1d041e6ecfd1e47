package main

import (
	"cmp"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/knotrust/knotrust/internal/text/period"
)

// durationFlag returns the flag so that it takes days too. [cli.Context.Duration] reads it.
func durationFlag(f cli.DurationFlag) cli.Flag {
	return &cli.GenericFlag{
		Name: f.Name, Usage: f.Usage, Hidden: f.Hidden,
		Value:       new(durationValue(f.Value)),
		DefaultText: cmp.Or(f.DefaultText, period.Text(f.Value)),
	}
}

type durationValue time.Duration

func (d *durationValue) Set(text string) error {
	length, err := period.Parse(text)
	if err != nil {
		return err
	}
	*d = durationValue(length)
	return nil
}

// String is what [cli.Context.Duration] parses, so it has no days.
func (d *durationValue) String() string { return time.Duration(*d).String() }
