package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// A memory is what a replica keeps outside Kafka, for its next run.
type memory struct {
	Version int `json:"v"`
	// Heads has the end of the replica's own chain. The next chain begins by naming it.
	Heads []Head `json:"heads"`
	// Unsent are the sealed blocks up to there that the topic has not taken.
	Unsent [][]byte `json:"unsent,omitempty"`
}

// readMemory returns an empty memory if there is no file, and with any error.
func readMemory(path string) (m memory, err error) {
	if path == "" {
		return memory{}, nil
	}
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return memory{}, nil
	case err == nil && (json.Unmarshal(text, &m) != nil || m.Version != Version || len(m.Heads) > headsPerEntry):
		err = errors.New("it is damaged, or a later release wrote it")
	}
	if err != nil {
		return memory{}, fmt.Errorf("cannot read %s, so the audit log does not say where this replica's last chain ended: %w", path, err)
	}
	return m, nil
}

// remember replaces the file whole. It waits for the disk only if the file holds the
// only copy of something.
func (c *Chain) remember() error {
	path := c.config.MemoryFile
	if path == "" {
		return nil
	}
	text, _ := json.Marshal(memory{Version, []Head{c.head}, c.unsent}) // plain data
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		if _, err = f.Write(append(text, '\n')); err == nil && len(c.unsent) > 0 {
			err = f.Sync()
		}
		if err = errors.Join(err, f.Close()); err == nil {
			err = os.Rename(f.Name(), path)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot save the audit log's head: %w\nhint: Weir needs to write in its state folder", err)
	}
	return nil
}
