package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/endtoend"
	"github.com/weirproxy/weir/internal/smallfile"
)

func init() { registerUnder("keys", keysReader) }

func keysReader(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "reader NAME",
		Short: "Make a subscriber's key for streams that are sealed end to end",
		Long: `Write a new X25519 key to NAME.key, and its public half to NAME.pub. It contacts nothing.
Give the public half to each source, by a way that does not pass through the gateway's owners.`,
		Example: "  weir keys reader alice",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			private, public, err := endtoend.GenerateReaderKey()
			if err == nil {
				err = writeNewFile(args[0]+".key", private, 0o600)
			}
			if err == nil {
				err = writeNewFile(args[0]+".pub", public, 0o644)
			}
			if err == nil {
				fmt.Fprintf(a.stderr, "wrote %s.key and %[1]s.pub\n", printable(args[0]))
			}
			return err
		},
	}
}

func writeNewFile(path string, content []byte, mode os.FileMode) error {
	return explainCreation(path, smallfile.Create(path, content, mode))
}

func explainCreation(path string, err error) error {
	if failed, ok := errors.AsType[*os.PathError](err); ok && failed.Op == "open" {
		return fmt.Errorf("cannot write %s: %w\nhint: name a new file, in a folder that you may write to", path, failed.Err)
	}
	return err
}
