package journal

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/weirproxy/weir/internal/smallfile"
)

const (
	headVersion = 1
	headFormat  = "weir catalog head %d\nrevision %d\nhash %x\n"
	maxHeadSize = 4096
)

// A head is the newest entry of a chain. The zero value is that of the empty one.
type head struct {
	revision uint64
	hash     hash
}

func (h head) encode() []byte {
	return fmt.Appendf(nil, headFormat, headVersion, h.revision, h.hash[:])
}

func decodeHead(file []byte) (head, error) {
	var (
		h       head
		version int
		sum     []byte
	)
	_, _ = fmt.Sscanf(string(file), headFormat, &version, &h.revision, &sum) // the comparison below decides
	copy(h.hash[:], sum)
	switch {
	case version > headVersion:
		return head{}, errNewer
	case !bytes.Equal(h.encode(), file):
		return head{}, errors.New("the file is damaged\nhint: copy it from another replica, or delete it to trust the catalog as the brokers have it")
	}
	return h, nil
}

// readHead returns the zero head if there is no file.
func readHead(path string) (h head, err error) {
	if path == "" {
		return head{}, nil
	}
	file, err := smallfile.ReadPrefix(path, maxHeadSize)
	if errors.Is(err, fs.ErrNotExist) {
		return head{}, nil
	}
	if err == nil {
		h, err = decodeHead(file)
	}
	if err != nil {
		return head{}, fmt.Errorf("cannot read the catalog's head from %s: %w", path, err)
	}
	return h, nil
}

// A memory is a head, who has seen it, and where it is kept.
type memory struct {
	head
	who, place string
}

// checkIn returns an error unless the chain passes through every head.
func checkIn(chain []hash, memories []memory) error {
	var (
		why    string
		places []string
	)
	for _, m := range memories {
		switch {
		case m.revision >= uint64(len(chain)):
			why = cmp.Or(why, fmt.Sprintf("it ends at revision %d, but %s has seen revision %d", len(chain)-1, m.who, m.revision))
		case chain[m.revision] != m.hash:
			why = cmp.Or(why, fmt.Sprintf("its revision %d is not the one that %s has seen", m.revision, m.who))
		default:
			continue
		}
		places = append(places, m.place)
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("the catalog was rolled back: %s\n"+
		"hint: check that this is the right cluster, and restore the catalog's topic; to accept it as it is, though revoked rights may be back, delete %s",
		why, strings.Join(places, " and "))
}

func (h head) write(path string) error {
	if path == "" {
		return nil
	}
	if err := replaceFile(path, h.encode()); err != nil {
		return fmt.Errorf("cannot save the catalog's head in %s: %w\nhint: Weir needs to write in that folder", path, err)
	}
	return nil
}

// replaceFile leaves either the old file or the new one, whenever it is interrupted.
func replaceFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".head-*")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // not every system can
		_ = d.Close()
	}
	return nil
}
