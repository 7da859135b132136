package campaign

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	partitions = 3

	signedStream, batchStream, transactionStream = "signed", "batch", "transactions"
)

var regions = []string{"north", "east", "south", "west"}

// A row is the value of a record. Its number decides the rest, and its partition.
type row struct {
	N      int    `json:"n"`
	Region string `json:"region"`
	Secret string `json:"secret"`
}

const secretPrefix, masked = "the secret of ", "***"

func rowOf(n int) row { return row{n, regions[n%len(regions)], fmt.Sprint(secretPrefix, n)} }

// What a writer knows of its records.
const (
	acknowledged = "acknowledged"
	aborted      = "aborted" // its transaction was never asked to commit
	unknown      = "unknown"
)

// An event is one line of a history. Times count from the campaign's start, on the test's own clock.
type event struct {
	At      time.Duration `json:"at"`
	Write   *write        `json:"write,omitempty"`
	Read    *read         `json:"read,omitempty"`
	Allow   *right        `json:"allow,omitempty"`  // from now on it may be in force
	Forbid  *right        `json:"forbid,omitempty"` // from At on it is surely not
	Fault   string        `json:"fault,omitempty"`
	Sample  *sample       `json:"sample,omitempty"`
	Trouble string        `json:"trouble,omitempty"` // an error that a client met
}

// A write is one record, which its writer sent after Began, and after the answer to every earlier batch.
type write struct {
	Stream  string        `json:"stream"`
	N       int           `json:"n"`
	Began   time.Duration `json:"began"`
	Outcome string        `json:"outcome"`
}

// A read is one record that a reader was given. For a query's result, its place is that of the input.
type read struct {
	Reader    string `json:"reader"`
	Stream    string `json:"stream"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	row
}

// A right is to the rows of one region, or to the secret field.
type right struct {
	Reader string `json:"reader"`
	To     string `json:"to"`
}

const secretField = "secret"

// A sample is of the replica that is never killed.
type sample struct{ Goroutines, Heap, Files float64 }

type recorder struct {
	start  time.Time
	mu     sync.Mutex
	events []event
}

func (r *recorder) now() time.Duration { return time.Since(r.start) }

func (r *recorder) add(e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.At == 0 {
		e.At = r.now()
	}
	r.events = append(r.events, e)
}

func save(path string, events []event) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	lines := json.NewEncoder(buffered)
	for _, e := range events {
		_ = lines.Encode(e) // Flush reports it
	}
	return errors.Join(buffered.Flush(), file.Close())
}

func load(path string) (events []event, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for lines := json.NewDecoder(bufio.NewReader(file)); ; {
		var e event
		if err := lines.Decode(&e); errors.Is(err, io.EOF) {
			return events, nil
		} else if err != nil {
			return nil, err
		}
		events = append(events, e)
	}
}
