package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/catalog/calendar"
)

// spanFlag adds a flag that takes a length of time.
func spanFlag(cmd *cobra.Command, span *time.Duration, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*span, err = calendar.Span(text)
		return err
	})
}

// pastFlag adds a flag that takes a time, or how long ago.
func pastFlag(cmd *cobra.Command, t *time.Time, name, usage string) {
	cmd.Flags().Func(name, usage+": 2h, 7d, 2026-03-01 or 2026-03-01T09:30:00Z", func(text string) (err error) {
		*t, err = calendar.Past(text, time.Now().UTC(), time.UTC)
		return err
	})
}

// atFlag adds --at, the moment to decide for. One that names no zone is local.
func atFlag(cmd *cobra.Command, at *time.Time, usage string) {
	cmd.Flags().Func("at", usage, func(text string) (err error) {
		*at, err = calendar.Past(text, time.Now(), time.Local)
		return err
	})
}
