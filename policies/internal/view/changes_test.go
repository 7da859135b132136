package view

import (
	"fmt"
	"testing"

	"github.com/weirproxy/weir/internal/record"
)

const (
	european = "restricted := true\n" + `visible if $value.region == "eu"` + "\n"
	reveal   = "reveal_hidden_keys := true\n"
	conceal  = "conceal_hidden_keys := true\n"
)

func TestHiddenChangeArrivesAsABareTombstoneIfKeysAreRevealed(t *testing.T) {
	rules := european + reveal + `masks contains {"in": "key", "kind": "keep_last", "n": 1}`
	expect(t, plain, rules,
		example{keyed("k1", `{"region":"eu"}`, "h=1"), `***1 {"region":"eu"} h=1`},
		example{keyed("k1", `{"region":"us"}`, "h=1"), "hidden"},
		example{keyed("k1", `{"region":"us"}`, "h=1", "weir-op=update"), "***1 tombstone"},
		example{keyed("k1", "", "h=1"), "***1 tombstone"},
		example{keyed("", `{"region":"us"}`, "weir-op=update"), "hidden"},
		example{keyed("k1", `region=us`, "weir-op=update"), "withheld"},
	)
	row := rowOf(keyed("k1", `{"region":"us"}`))
	if why := unseen(viewOf(t, compacted, rules), row); why != "" || row.Value != nil || row.Op != record.OpDelete || row.Source != nil {
		t.Errorf("any write replaces a row of a compacted stream, but got %s %+v", why, row)
	}
}

func TestHiddenKeysStayHiddenUnlessPolicyRevealsThem(t *testing.T) {
	for _, choice := range []string{"", conceal, conceal + reveal, `reveal_hidden_keys if startswith($key, "mine")`} {
		expect(t, compacted, european+choice, example{keyed("k", `{"region":"us"}`), "hidden"}, example{keyed("k", ""), "hidden"})
	}
	expect(t, compacted, european+`reveal_hidden_keys if startswith($key, "mine")`, example{keyed("mine1", ""), "mine1 tombstone"})
	expect(t, compacted, conceal+`restricted if $value.secret`, example{keyed("k", ""), "hidden"})
	expect(t, captured, conceal+`restricted if $value.secret`, example{keyed(`{"id":1}`, ""), "hidden"}, example{keyed(`{"id":1}`, `{"op":"d"}`), "hidden"})
}

func TestFilterOnTheKeyIsExactWhateverTheChoice(t *testing.T) {
	for _, choice := range []string{"", conceal, reveal} {
		expect(t, compacted, choice+"restricted := true\n"+`visible if startswith($key, "eu")`,
			example{keyed("eu1", "", "h=1"), "eu1 tombstone h=1"}, example{keyed("us1", ""), "hidden"}, example{keyed("us1", "1"), "hidden"})
	}
}

// bothWays runs a test with and without the JSON converter's wrapper.
func bothWays(t *testing.T, test func(t *testing.T, key func(string) string, change func(op, before, after string) string)) {
	for name, format := range map[string]string{"bare": "%s", "wrapped": `{"schema":{"type":"struct"},"payload":%s}`} {
		wrap := func(text string) string { return fmt.Sprintf(format, text) }
		t.Run(name, func(t *testing.T) {
			test(t, wrap, func(op, before, after string) string {
				return wrap(fmt.Sprintf(`{"before":%s,"after":%s,"source":{"table":"t"},"op":%q,"ts_ms":1}`, before, after, op))
			})
		})
	}
}

func TestOneRuleCoversBeforeAfterAndKey(t *testing.T) {
	const eu, us, maskedEU = `{"mail":"a@x","region":"eu"}`, `{"mail":"a@x","region":"us"}`, `{"mail":"***x","region":"eu"}`
	bothWays(t, func(t *testing.T, wrap func(string) string, change func(op, before, after string) string) {
		key, maskedKey := wrap(`{"mail":"a@x"}`), wrap(`{"mail":"***x"}`)+" "
		expect(t, captured, european+reveal+`masks contains {"field": "mail", "kind": "keep_last", "n": 1}`,
			example{keyed(key, change("c", "null", eu), `__debezium.oldkey={"mail":"b@x"}`, "h=1"), maskedKey + change("c", "null", maskedEU) + " h=1"},
			example{keyed(key, change("u", eu, eu)), maskedKey + change("u", maskedEU, maskedEU)},
			example{keyed(key, change("u", us, eu)), maskedKey + change("u", "null", maskedEU)},
			example{keyed(key, change("u", eu, us), "h=1"), maskedKey + "tombstone"},
			example{keyed(key, change("d", eu, "null")), maskedKey + change("d", maskedEU, "null")},
			example{keyed(key, change("d", eu, us)), maskedKey + change("d", maskedEU, "null")},
			example{keyed(key, change("d", us, "null")), maskedKey + "tombstone"},
			example{keyed(key, change("r", "null", us)), maskedKey + "tombstone"},
			example{keyed(key, change("c", "null", us)), "hidden"},
			example{keyed(key, ""), maskedKey + "tombstone"},
			example{keyed("", change("t", "null", "null")), "null " + change("t", "null", "null")},
			example{keyed("", change("t", us, "null")), "withheld"},
			example{keyed(key, change("m", "null", eu)), "withheld"},
			example{keyed(key, change("u", eu, "null")), "withheld"},
			example{keyed(key, change("u", `"{\"mail\":1}"`, eu)), "withheld"},
			example{keyed(key, change("u", "["+us+"]", eu)), "withheld"},
			example{keyed(key, wrap(eu)), "withheld"},
			example{keyed("Struct{mail=a@x}", change("c", "null", eu)), "withheld"},
		)
	})
}

func TestFilterOnAKeyColumnPassesItsTombstones(t *testing.T) {
	bothWays(t, func(t *testing.T, wrap func(string) string, change func(op, before, after string) string) {
		eu := wrap(`{"region":"eu"}`)
		expect(t, captured, european,
			example{keyed(eu, ""), eu + " tombstone"},
			example{keyed(eu, change("d", "null", "null")), eu + " " + change("d", "null", "null")},
			example{keyed(wrap(`{"region":"us"}`), ""), "hidden"},
		)
	})
}

func TestAllowListLeavesTheEnvelopeAndMaskOfEitherRowCoversBoth(t *testing.T) {
	bothWays(t, func(t *testing.T, wrap func(string) string, change func(op, before, after string) string) {
		expect(t, captured, `masks contains {"only": ["id", "payload"]}`+"\n"+`masks contains {"field": "payload", "kind": "null"} if $value.vip`,
			example{
				keyed(wrap(`{"id":1,"new":2}`), change("u", `{"id":1,"vip":true,"payload":"x"}`, `{"id":1,"payload":"x","new":2}`)),
				wrap(`{"id":1}`) + " " + change("u", `{"id":1,"payload":null}`, `{"id":1,"payload":null}`),
			},
			example{keyed("", change("c", "null", `{"payload":"x"}`)), "null " + change("c", "null", `{"payload":"x"}`)},
		)
	})
}

func TestEnvelopeCannotCarryARowPastTheRules(t *testing.T) {
	expect(t, captured, european,
		example{
			keyed("", `{"op":"c","after":{"region":"eu"},"source":{"query":"INSERT INTO t VALUES ('eu'), ('us')"}}`),
			`null {"op":"c","after":{"region":"eu"},"source":{"query":null}}`,
		},
		example{keyed("", `{"op":"c","after":{"region":"eu"},"payload":{"op":"c","after":{"region":"us"}}}`), "withheld"},
		example{keyed("", `{"after":{"region":"us"},"payload":{"op":"c","after":{"region":"eu"}}}`), "withheld"},
		example{keyed("", `{"op":"c","after":{"region":"us"},"after":{"region":"eu"}}`), "withheld"},
		example{keyed("", `{"op":"u","Before":{"region":"us"},"after":{"region":"eu"}}`), "withheld"},
	)
}
