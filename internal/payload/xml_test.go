package payload

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/expr"
)

const (
	declaration = `<?xml version="1.0" encoding="UTF-8"?>`
	invoice     = declaration + `
<o:order xmlns:o="urn:shop" id='7'>
  <!-- a remark -->
  <o:price currency="EUR"> 12.50 </o:price>
  <customer vip="yes"><name>A &amp; B</name><ssn>123-45-6789</ssn></customer>
  <item sku="a"/><item sku="b"><note/></item>
  <tag lang="en">x</tag><tag>y</tag>
</o:order>`
)

func TestXMLIsReadByLocalNames(t *testing.T) {
	const want = `{"order":{"@id":"7","customer":{"@vip":"yes","name":"A & B","ssn":"123-45-6789"},"item":[{"@sku":"a"},{"@sku":"b","note":""}],` +
		`"price":"12.50","price@currency":"EUR","tag":["x","y"],"tag@lang":["en",null]}}`
	decoded := mustDecode(t, XML, []byte("\ufeff"+invoice))
	if got := asJSON(decoded); got != want {
		t.Errorf("got %s", got)
	}
	fieldsAgree(t, XML, []byte(invoice), decoded, nil)
	lists := XMLWithLists([]string{"b"})
	if got := asJSON(mustDecode(t, lists, []byte(`<a><b>x</b></a>`))); got != `{"a":{"b":["x"]}}` {
		t.Errorf("a list of one is %s", got)
	}
	if err := lists.Check([]byte(`<a><b>x</b><b>y</b></a>`), []expr.Path{path("a", "b")}); err != nil {
		t.Errorf("a list that was named: %v", err)
	}
}

var disguises = []string{
	`<a><level>s&#101;c&#x72;et</level></a>`, `<a><level>se<![CDATA[cr]]>et</level></a>`, `<a><level>sec<!-- -->r<?p?>et</level></a>`,
	`<a><level x="1">secret</level></a>`, "<a><level\n>\r\n secret </level ></a>", `<p:a xmlns:p="u"><q:level xmlns:q="v">secret</q:level></p:a>`,
}

var ambiguities = []string{
	`<a><level>open</level><level>secret</level></a>`, `<a><level>open</level><p:level xmlns:p="u">secret</p:level></a>`,
	`<a><LEVEL>secret</LEVEL></a>`, `<A><level>secret</level></A>`, `<a><level>secret<b/></level></a>`,
}

func TestXMLCannotSlipPastAFilter(t *testing.T) {
	for _, doc := range disguises {
		if v, err := read(XML, []byte(doc), path("a", "level")); string(v.Text) != "secret" {
			t.Errorf("%s: got %q, %v", doc, v.Text, err)
		}
	}
	refused := map[string]expr.Path{
		`<a><b><c>1</c></b><b><c>2</c></b></a>`: path("a", "b", "c"),
		`<a><b c="1">text</b></a>`:              path("a", "b", "@c"),
		`<a><b c="1"/></a>`:                     path("a", "b@c"),
		`<a c="1" p:c="2" xmlns:p="u"/>`:        path("a", "@c"),
		`<a><b c="1" p:c="2">text</b></a>`:      path("a", "b@c"),
		`<a><b>1</b></a>`:                       append(path("a", "b"), expr.Element(0)),
	}
	for _, doc := range ambiguities {
		refused[doc] = path("a", "level")
	}
	for doc, p := range refused {
		_, err := read(XML, []byte(doc), p)
		if checked := XML.Check([]byte(doc), []expr.Path{p}); !errors.Is(err, ErrAmbiguous) || !errors.Is(checked, ErrAmbiguous) {
			t.Errorf("%s: got %v, and from Check %v", doc, err, checked)
		}
	}
}

func TestXMLCannotSlipPastAMask(t *testing.T) {
	for _, doc := range append(append([]string{`<a><!-- <level>secret</level> --></a>`}, disguises...), ambiguities...) {
		for _, spec := range []Spec{masks(mask("a.level", Redact)), only("a.other", "A.other")} {
			if out, err := hide(XML, []byte(doc), spec); err != nil || bytes.Contains(out, []byte("et<")) || bytes.Contains(out, []byte("sec")) {
				t.Errorf("%s: got %s, %v", doc, out, err)
			}
		}
	}
	// R7
	for doc, m := range map[string]Mask{
		`<a><![CDATA[<level>secret</level>]]></a>`: mask("a.level", Redact),
		`<a>&lt;level>secret&lt;/level></a>`:       mask("a.level", Redact),
		`<a><b><c>1234</c></b></a>`:                mask("a.b", KeepLast),
		`<a>secret</a>`:                            mask("a", Remove),
	} {
		if out, err := hide(XML, []byte(doc), masks(m)); out != nil || !errors.Is(err, ErrCannotMask) {
			t.Errorf("%s: got %s, %v", doc, out, err)
		}
	}
}

func TestXMLMaskChangesOnlyItsField(t *testing.T) {
	for _, c := range []struct {
		spec Spec
		was  []string // pairs of old and new
	}{
		{masks(mask("order.customer.ssn", KeepLast)), []string{"123-45-6789", "***89"}},
		{masks(mask("o:order.o:price", Null)), []string{" 12.50 ", ""}},
		{masks(mask("order.@id", Remove), mask("order.price@currency", Redact)), []string{" id='7'", "", "EUR", "***"}},
		{masks(mask("order.price.@currency", Null), mask("order.tag.#text", Redact)), []string{"EUR", "", ">x<", ">***<", ">y<", ">***<"}},
		{masks(mask("order.customer", Redact)), []string{` vip="yes"><name>A &amp; B</name><ssn>123-45-6789</ssn>`, ">***"}},
		{masks(mask("order.item", Redact)), []string{`<item sku="a"/><item sku="b"><note/>`, "<item>***</item><item>***"}},
		{masks(mask("order.tag[*]", Remove)), []string{`<tag lang="en">x</tag><tag>y</tag>`, ""}},
		{only("order.price", "order.customer.name", "order.item", "order.tag"), []string{" id='7'", "", "<!-- a remark -->", "", ` vip="yes"`, "", "<ssn>123-45-6789</ssn>", ""}},
	} {
		if out, err := hide(XML, []byte(invoice), c.spec); string(out) != strings.NewReplacer(c.was...).Replace(invoice) {
			t.Errorf("%v: got %s, %v", c.spec, out, err)
		}
	}
	if out, _ := hide(XML, []byte(`<a b="x&lt;&quot;"/>`), masks(mask("a.@b", KeepLast))); string(out) != `<a b="***&#60;&#34;"/>` {
		t.Errorf("what was kept is not escaped: %s", out)
	}
}

func TestDTDsAndMalformedXMLAreRefused(t *testing.T) {
	cases := map[string]error{
		`<!DOCTYPE a [<!ENTITY e "secret">]><a>&e;</a>`: ErrDTD, `<!DOCTYPE a><a/>`: ErrDTD, `<a>&nbsp;</a>`: ErrDTD, `<a b="&e;"/>`: ErrDTD,
		strings.Repeat("<a>", MaxDepth+1):                     ErrTooDeep,
		`<?xml version="1.0" encoding="ISO-8859-1"?><a>e</a>`: nil,
	}
	for _, doc := range []string{
		"", `{}`, `<a>`, `<a></b>`, `<a/><a/>`, `<a/>x`, `<a/>&#32;`, `</a>`, `<a b=1/>`, `<a b="<"/>`, `<a b="1"c="2"/>`, `<a>&#0;</a>`, `<a>&</a>`, "<a>\xff</a>", "<a>\x01</a>",
		`<a>]]></a>`, `<a><!-- -- --></a>`, `<a:b:c/>`, `<a`, `<a b="`, ` <?xml version="1.0"?><a/>`, `<?xml version="1.1"?><a/>`, `<a><?p"?></a>`,
		`<?xml version="1.0" encoding="UTF-7"?><a/>`, `<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>`,
	} {
		cases[doc] = ErrNotXML
	}
	for doc, want := range cases {
		if err := XML.Check([]byte(doc), nil); !errors.Is(err, want) {
			t.Errorf("%.60q: got %v, want %v", doc, err, want)
		}
	}
}

// libraryText returns, by encoding/xml, the text of each child of the root that has this name.
func libraryText(t *testing.T, doc []byte, name string) (texts []string) {
	decoder := xml.NewDecoder(bytes.NewReader(doc))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	for depth, inside := 0, false; ; {
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			if depth++; depth == 2 {
				if inside = token.Name.Local == name; inside {
					texts = append(texts, "")
				}
			}
		case xml.EndElement:
			depth--
		case xml.CharData:
			if inside && depth >= 2 {
				texts[len(texts)-1] += string(token)
			}
		case nil:
			if strings.Contains(err.Error(), "invalid XML name") {
				t.Skip("encoding/xml has the letters of an older Unicode")
			} else if !errors.Is(err, io.EOF) {
				t.Fatalf("encoding/xml does not read %q: %v", doc, err)
			}
			return texts
		}
	}
}

func FuzzXML(f *testing.F) {
	for _, doc := range append(append([]string{invoice}, disguises...), ambiguities...) {
		f.Add([]byte(doc))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		decoded, err := XML.Decode(doc)
		if err != nil {
			return
		}
		fieldsAgree(t, XML, doc, decoded, nil)
		texts := libraryText(t, doc, "level")
		if v, err := read(XML, doc, path("a", "level")); err == nil && v.Kind == expr.String && (len(texts) != 1 || strings.Trim(texts[0], xmlSpace) != string(v.Text)) {
			t.Fatalf("%q: read %q, and encoding/xml %q", doc, v.Text, texts)
		}
		for _, spec := range []Spec{masks(mask("*.level", Redact), mask("*.*.@x", KeepLast)), only("*.price", "*.item.@sku")} {
			out, err := hide(XML, doc, spec)
			if err != nil {
				continue
			}
			mustDecode(t, XML, out)
			for _, text := range libraryText(t, out, "level") {
				if text != redacted {
					t.Fatalf("%q: masked to %q", doc, out)
				}
			}
		}
	})
}

func TestPrefixCopiedFromADocumentNeverMakesAFieldLookMissing(t *testing.T) {
	refusedAt(t, XML, []byte(invoice), errXMLPrefix, path("order", "o:price"))
}
