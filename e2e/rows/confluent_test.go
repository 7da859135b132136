package rows

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/weirproxy/weir/internal/control/api"
)

var pseudonym = regexp.MustCompile(`"[0-9a-f]{32}"`)

// numberPseudonyms writes each hash as "#N", in the order in which they first appear.
func numberPseudonyms(lines []string) []string {
	numbers := map[string]int{}
	for i := range lines {
		lines[i] = pseudonym.ReplaceAllStringFunc(lines[i], func(hash string) string {
			if numbers[hash] == 0 {
				numbers[hash] = len(numbers) + 1
			}
			return fmt.Sprintf(`"#%d"`, numbers[hash])
		})
	}
	return lines
}

const orderRules = `
restricted if mine

european if {
	$value.region == "EU"
	some payment in $value.payments
	payment.method == "card"
}

masks contains mask if {
	mine
	some mask in [
		{"field": "payments.card", "kind": "keep_last", "n": 4},
		{"field": "email", "kind": "hash"},
		{"in": "key", "kind": "hash"},
		{"field": "note", "kind": "null"},
	]
}
`

// R5.
func TestAvroFromConfluentsSerializerIsFilteredAndMaskedForItsDeserializer(t *testing.T) {
	s := openShop(t, formats(api.PayloadSettings{Format: "avro"}), orderRules+`
		visible if { european; $value.total > 19.9; $value.margin >= -0.5; $value.placed >= "2026-01-01" }
		masks contains {"field": "margin", "kind": "redact"} if mine
		masks contains {"field": "born", "kind": "remove"} if mine`)
	order := func(id, region, total, margin, placed, method string) string {
		return fmt.Sprintf(`{"key":"a@example.com","value":{"id":%s,"region":%q,"total":{"decimal":%q},"margin":{"decimal":%q},"placed":{"date":%q},`+
			`"born":{"date":"1990-05-01"},"note":"ring twice","email":"a@example.com",`+
			`"payments":[{"card":null,"method":"cash"},{"card":"4111111111111234","method":%q}]}}`, id, region, total, margin, placed, method)
	}
	shown := func(id, total string) string {
		return fmt.Sprintf(`{"key":"#1","value":{"born":null,"email":"#1","id":%s,"margin":"0.00","note":null,`+
			`"payments":[{"card":null,"method":"cash"},{"card":"***1234","method":"card"}],"placed":"2026-01-01","region":"EU","total":%q}}`, id, total)
	}
	schema := []string{"order.avsc"}
	s.confluent(s.owner, "produce", schema,
		order("9007199254740993", "EU", "1234567890123456789012345.67", "-0.50", "2026-01-01", "card"),
		order("2", "US", "20.00", "1.00", "2026-01-01", "card"),
		order("3", "EU", "19.90", "1.00", "2026-01-01", "card"),
		order("4", "EU", "20.00", "-0.51", "2026-01-01", "card"),
		order("5", "EU", "19.91", "1.00", "2026-01-01", "card"),
		order("6", "EU", "20.00", "1.00", "2025-12-31", "card"),
		order("7", "EU", "20.00", "1.00", "2026-01-01", "gift"),
	)
	s.expect(numberPseudonyms(s.confluent(s.reader, "consume", schema)), shown("9007199254740993", "1234567890123456789012345.67"), shown("5", "19.91"))
}

// The region EU is the enum's default, so it is not on the wire. Payment is in a schema that Order's refers to.
func TestProtobufFromConfluentsSerializerIsFilteredAndMaskedForItsDeserializer(t *testing.T) {
	s := openShop(t, formats(api.PayloadSettings{Format: "protobuf"}), orderRules+`
		visible if { european; $value.total > 19.9 }
		masks contains {"only": ["id", "total", "note", "email", "payments", "address.city"]} if mine`)
	order := func(id, region, total, method string) string {
		return fmt.Sprintf(`{"key":"a@example.com","value":{"id":%q,"region":%q,"total":%s,"note":"ring twice","email":"b@example.com",`+
			`"payments":[{"method":"cash"},{"card":"4111111111111234","method":%q}],"address":{"city":"Lyon","street":"1 Quai"}}}`, id, region, total, method)
	}
	schema := []string{"order.proto"}
	s.confluent(s.owner, "produce", schema,
		order("1", "US", "20", "card"), order("9007199254740993", "EU", "19.91", "card"), order("3", "EU", "19.9", "card"), order("4", "EU", "20", "gift"))
	s.expect(numberPseudonyms(s.confluent(s.reader, "consume", schema)),
		`{"key":"#1","value":{"address":{"city":"Lyon"},"email":"#2","id":"9007199254740993",`+
			`"payments":[{"card":"***","method":"cash"},{"card":"***1234","method":"card"}],"total":19.91}}`)
}
