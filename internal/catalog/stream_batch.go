package catalog

import (
	"errors"
	"fmt"
)

// checkBatching looks at the settings that cannot go with sealing by batch.
func checkBatching(stream *Stream) error {
	switch {
	case stream.Compacted && stream.Seal == SealBatch:
		return errors.New("a stream cannot be both compacted and sealed by batch: compaction goes by each record's key, and a block hides them\n" +
			"hint: choose --seal record for a compacted stream, or --compacted=false for one that is only appended to")
	case stream.Compacted && stream.WasBatched:
		return stream.CheckCompactable()
	case stream.Seal != SealBatch:
		return nil
	case stream.Subject != "":
		return errors.New("a stream with a key for each subject cannot be sealed by batch: records under different keys cannot be compressed together\n" +
			"hint: choose --seal record, or --subject ''")
	case stream.EndToEnd:
		return errors.New("a stream that is sealed end to end cannot be sealed by batch: its sources send ciphertext, which does not compress\n" +
			"hint: choose --seal record")
	case stream.Mirror != nil:
		return ErrBatchedMirror
	}
	return nil
}

// ErrBatchedMirror refuses a mirror that is sealed by batch.
var ErrBatchedMirror = errors.New("a mirror cannot be sealed by batch: copying makes new batches, in which blocks do not open\n" +
	"hint: choose --seal record, here and for the stream that is copied")

// CheckCompactable says why the stream's topic must not be made compacted, if blocks stand in the way.
func (s *Stream) CheckCompactable() error {
	if !s.EverBatched() {
		return nil
	}
	return fmt.Errorf("%q cannot be compacted: it may hold records that were sealed by batch, whose keys compaction cannot see\n"+
		"hint: copy the records to a new stream made with --compacted; or run \"weir stream alter %[1]s --seal record\" and, "+
		"once the topic is empty, \"weir stream alter %[1]s --compacted\"", s.Name)
}
