package view

import (
	"fmt"
	"testing"
)

func TestWrappersSchemaDescribesWhatTheMasksLeave(t *testing.T) {
	const (
		id       = `{"field":"id","optional":false,"type":"int32"}`
		required = `{"default":0,"field":"born","name":"io.debezium.time.Date","optional":false,"type":"int32","version":1}`
		optional = `{"field":"born","name":"io.debezium.time.Date","optional":true,"type":"int32","version":1}`
		text     = `{"field":"born","optional":false,"type":"string"}`
		list     = `{"field":"born","items":{"type":"%s"},"type":"array"}`
	)
	change := func(column, born string) string {
		return `{"schema": {"fields":[{"field":"after","fields":[` + id + `,` + column + `],"type":"struct"}],"type":"struct"},` +
			`"payload":{"op":"c","after":{"id":1` + born + `}}}`
	}
	dated := change(required, `,"born":12345`)
	for _, c := range []struct{ mask, stored, want string }{
		{`{"field": "Born", "kind": "null"}`, dated, change(optional, `,"born":null`)},
		{`{"field": "born", "kind": "remove"}`, dated, change(optional, "")},
		{`{"only": ["id"]}`, dated, change(optional, "")},
		{`{"field": "born", "kind": "redact"}`, dated, change(text, `,"born":"***"`)},
		{`{"field": "born", "kind": "keep_last", "n": 2}`, dated, change(text, `,"born":"***45"`)},
		{`{"field": "born[*]", "kind": "redact"}`, change(fmt.Sprintf(list, "int8"), `,"born":[1]`), change(fmt.Sprintf(list, "string"), `,"born":["***"]`)},
		{`{"field": "other", "kind": "redact"}`, dated, dated},
	} {
		// The second meets the kept schema, and the third another.
		again, other := example{valued(c.stored), "null " + c.want}, change(id, "")
		expect(t, captured, "masks contains "+c.mask, again, again, example{valued(other), "null " + other})
	}
}

func TestWrappedKeysSchemaHasRoomForItsHash(t *testing.T) {
	key := rowOf(keyed(`{"payload":{"id":1},"schema":{"fields":[{"field":"id","type":"int32"}]}}`, ""))
	if why := unseen(viewOf(t, captured, `masks contains {"field": "id", "kind": "hash"}`), key); why != "" {
		t.Fatal(why)
	}
	var hash int64
	if _, err := fmt.Sscanf(string(key.Key), `{"payload":{"id":%d},"schema":{"fields":[{"field":"id","type":"int64"}]}}`, &hash); err != nil || hash == 1 {
		t.Errorf("got %s", key.Key)
	}
}
