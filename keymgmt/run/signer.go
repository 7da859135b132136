package run

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/record"
)

// A session is replaced halfway through its validity, so that a KMS may be down
// for the other half without stopping the source.
const (
	sessionLength = 2 * time.Hour
	renewAfter    = sessionLength / 2
	renewPause    = 5 * time.Minute // after a failure, while the old session holds
)

// A Signer signs whole batches for one source. It recognizes the records of a batch
// that failed when they come again, and gives them their old numbers, so that the
// gateway stores them once. It is safe for concurrent use.
type Signer struct {
	source string
	key    *Key
	now    func() time.Time
	trees  sync.Pool

	mu      sync.Mutex
	session *session
	renewAt time.Time
	failed  failures
}

// A session is a Session with its private key and its numbering.
type session struct {
	Session
	header  []byte
	private ed25519.PrivateKey
	next    map[lane]uint64
}

// A lane is a sequence of numbers.
type lane struct {
	topic     string
	partition int32
}

// NewSigner returns a signer for the named source.
func NewSigner(source string, key *Key, now func() time.Time) *Signer {
	return &Signer{source: source, key: key, now: now, trees: sync.Pool{New: func() any { return new(tree) }}}
}

// An Attempt is one signed batch on its way to the gateway.
type Attempt struct {
	signer *Signer
	lane   lane
	spans  []span
	prints []fingerprint
}

// A span is a run, with the session that numbered it.
type span struct {
	session *session
	run     Run
}

// Sign adds Weir's headers to the records of one batch, in place of any that they
// had but weir-op and weir-label. If the batch may not have been stored, call the
// attempt's Failed before sending its records again.
func (s *Signer) Sign(topic string, place Place, records []record.Record) (*Attempt, error) {
	return s.SignSealed(topic, place, records, nil)
}

// SignSealed is Sign, but first has seal encrypt the records in place, unless it is nil.
// A retry is still known, by its plaintext.
func (s *Signer) SignSealed(topic string, place Place, records []record.Record, seal func([]record.Record) error) (*Attempt, error) {
	for i := range records {
		if _, err := records[i].Op(); err != nil {
			return nil, err
		}
		if _, err := StatedLabel(&records[i]); err != nil {
			return nil, err
		}
	}
	a := &Attempt{signer: s, lane: lane{topic, place.Partition}, prints: fingerprints(place, records)}
	if seal != nil {
		if err := seal(records); err != nil {
			return nil, err
		}
	}
	if err := s.number(a); err != nil {
		return nil, err
	}
	t := s.trees.Get().(*tree)
	defer s.trees.Put(t)
	for i := range a.spans {
		sp := &a.spans[i]
		sp.run.Bound, sp.run.Place = true, place
		rand.Read(sp.run.seed[:])
		if err := sp.sign(t, topic, records[:sp.run.Count]); err != nil {
			return nil, err
		}
		records = records[sp.run.Count:]
	}
	return a, nil
}

// Failed says that the batch was not acknowledged, and may be sent again.
func (a *Attempt) Failed() {
	s := a.signer
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed.add(a, s.now())
}

// number divides a's records into runs. A retried record never shares a run with
// one that it did not share its last run with, so each run is stored whole or not at all.
func (s *Signer) number(a *Attempt) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	if err := s.renew(now); err != nil {
		return err
	}
	s.failed.expire(now)
	var previous failure
	for i, fp := range a.prints {
		f, retried := s.failed.take(a.lane, fp)
		switch {
		case i > 0 && f.span == previous.span && (!retried || f.index == previous.index+1):
		case retried:
			old := f.span.run
			a.spans = append(a.spans, span{f.span.session, Run{
				Session: old.Session, Signed: old.Signed, First: old.First + uint64(f.index), Attempt: old.Attempt + 1,
			}})
		default:
			a.spans = append(a.spans, span{s.session, Run{
				Session: s.session.ID, Signed: now.UnixMilli(), First: s.session.next[a.lane], Attempt: 1,
			}})
		}
		current := &a.spans[len(a.spans)-1].run
		current.Count++
		if !retried {
			s.session.next[a.lane] = current.First + uint64(current.Count)
		}
		previous = f
	}
	return nil
}

func (s *Signer) renew(now time.Time) error {
	valid := s.session != nil && s.session.covers(now.UnixMilli())
	if valid && now.Before(s.renewAt) {
		return nil
	}
	err := s.begin(now)
	switch {
	case err == nil:
		s.renewAt = now.Add(renewAfter)
	case valid:
		s.renewAt, err = now.Add(renewPause), nil
	}
	return err
}

func (s *Signer) begin(now time.Time) error {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	next := &session{private: private, next: map[lane]uint64{}, Session: Session{
		ID: record.NewID(), Source: s.source,
		notBefore: now.UnixMilli(), notAfter: now.Add(sessionLength).UnixMilli(),
		runKey: [ed25519.PublicKeySize]byte(public), signedBy: sha256.Sum256(s.key.public.DER),
	}}
	if next.header, err = next.sign(s.key); err != nil {
		return err
	}
	s.session = next
	return nil
}

func (sp *span) sign(t *tree, topic string, records []record.Record) error {
	r := &sp.run
	root, err := t.build(&r.seed, records)
	if err != nil {
		return err
	}
	copy(r.signature[:], ed25519.Sign(sp.session.private, r.appendMessage(nil, topic, root)))

	for i := range records {
		if old := records[i].Headers; i == 0 || old.HasReserved() {
			records[i].Headers = submitted(old)
		}
	}
	records[0].Headers.Add(record.HeaderSession, sp.session.header)
	records[0].Headers.Add(record.HeaderRun, r.appendHeader(nil))
	return nil
}
