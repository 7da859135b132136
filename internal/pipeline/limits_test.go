package pipeline

import (
	"errors"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/internal/wire"
)

func TestASubjectHasAtMost1024Bytes(t *testing.T) {
	s := start(t, bySubject("id"))
	of := func(size int) []byte { return encode(recordsOf(`{"id":"` + strings.Repeat("x", size) + `"}`)) }
	must(s.write("exchange", of(1024)))
	_, err := s.write("exchange", of(1025))
	s.expectRefusal(err, Invalid, "at most 1024 bytes")
}

func TestAPartitionWithTooManyKeysToFollowIsNotResealed(t *testing.T) {
	defer func(limit int) { maxResealKeys = limit }(maxResealKeys)
	maxResealKeys = 2
	s := start(t)
	r := &Resealer{stream: &catalog.Stream{Unprotected: []catalog.Period{{To: []int64{10}}}}, latest: map[keyHash]version{}}
	survey := func(key string) error {
		return r.survey(nil, new(wire.Header), []record.Record{{Key: []byte(key), Value: []byte("plain")}})
	}
	must(0, errors.Join(survey("a"), survey("b"), survey("a")))
	s.expectRefusal(survey("c"), TooLarge, "more than 2 keys")
}
