package payload

import (
	"bytes"
	"regexp"
	"strconv"
	"unicode"
	"unicode/utf8"
)

type xmlKind uint8

const (
	xmlElement xmlKind = iota
	xmlAttribute
	xmlNamespace // an attribute that declares one
	xmlText
	xmlCDATA
	xmlRemark // a comment, or a processing instruction
)

type span struct{ from, to int32 }

// An xmlNode is a piece of a document. They are listed in order, each element before what is in it.
type xmlNode struct {
	kind                 xmlKind
	hasText, hasChildren bool // white space is not text
	hasAttributes        bool
	all, name, content   span  // name is the local one
	next                 int32 // the node after this one and all in it
}

type xmlScratch struct {
	nodes []xmlNode // the first stands for the document
	stack []xmlPlace
	text  []byte
}

const xmlSpace = " \t\r\n"

var xmlDeclaration = regexp.MustCompile(`^<\?xml\s+version\s*=\s*(?:"1\.0"|'1\.0')` +
	`(?:\s+encoding\s*=\s*("[\w.-]+"|'[\w.-]+'))?(?:\s+standalone\s*=\s*(?:"yes"|"no"|'yes'|'no'))?\s*\?>`)

func (s *Scanner) bytes(of span) []byte { return s.doc[of.from:of.to] }

func (s *Scanner) since(from int) span { return span{int32(from), int32(s.at)} }

// parseXML lists the nodes of a document. It knows no DTD, and so expands nothing.
func (s *Scanner) parseXML() {
	s.xml.nodes = append(s.xml.nodes[:0], xmlNode{})
	ascii, valid := xmlCharacters(s.doc)
	if !valid || len(s.doc) > 1<<30 {
		s.fail(ErrNotXML)
	}
	s.skip("\ufeff")
	s.declaration(ascii)
	if roots := s.content(0, 0); roots != 1 || s.at < len(s.doc) {
		s.fail(ErrNotXML)
	}
	s.xml.nodes[0].next = int32(len(s.xml.nodes))
}

// declaration refuses an encoding in which a reader would see other characters than Weir does.
func (s *Scanner) declaration(ascii bool) {
	if !bytes.HasPrefix(s.doc[s.at:], []byte("<?xml")) {
		return
	}
	match := xmlDeclaration.FindSubmatch(s.doc[s.at:min(s.at+256, len(s.doc))])
	if match == nil {
		return // as an instruction, it is refused unless its name only begins so
	}
	s.at += len(match[0])
	switch string(s.fold(bytes.Trim(match[1], `"'`))) {
	case "", "utf-8", "utf8":
	case "us-ascii", "ascii", "iso-8859-1", "windows-1252":
		if !ascii {
			s.fail(ErrNotXML)
		}
	default:
		s.fail(ErrNotXML)
	}
}

// content reads up to an end tag, or the end, and returns how many elements it met.
func (s *Scanner) content(parent, depth int) (children int) {
	for s.at < len(s.doc) && s.visit(depth) {
		start, n := s.at, xmlNode{kind: xmlRemark}
		switch {
		case s.doc[s.at] != '<':
			n.kind, n.content = xmlText, s.characters('<')
			if text := s.bytes(n.content); bytes.Contains(text, []byte("]]>")) || depth == 0 && len(bytes.Trim(text, xmlSpace)) > 0 {
				s.fail(ErrNotXML)
			}
		case bytes.HasPrefix(s.doc[s.at:], []byte("</")):
			return children
		case s.skip("<!--"):
			s.until("--")
			s.expect(">")
		case depth > 0 && s.skip("<![CDATA["):
			n.kind, n.content = xmlCDATA, s.until("]]>")
		case s.skip("<!"):
			s.fail(ErrDTD)
		case s.skip("<?"):
			target, _ := s.qualifiedName()
			if rest := s.bytes(s.until("?>")); bytes.EqualFold(s.bytes(target), []byte("xml")) || len(rest) > 0 && rest[0] > ' ' {
				s.fail(ErrNotXML)
			}
		default:
			s.element(depth + 1)
			children++
			continue
		}
		n.all = s.since(start)
		if s.add(n); n.kind != xmlRemark && s.err == nil && !s.xml.nodes[parent].hasText {
			s.xml.text = s.appendCharacters(s.xml.text[:0], &n)
			s.xml.nodes[parent].hasText = len(bytes.Trim(s.xml.text, xmlSpace)) > 0
		}
	}
	return children
}

func (s *Scanner) add(n xmlNode) int {
	n.next = int32(len(s.xml.nodes) + 1)
	s.xml.nodes = append(s.xml.nodes, n)
	return len(s.xml.nodes) - 1
}

func (s *Scanner) element(depth int) {
	start := s.at
	s.at++
	full, local := s.qualifiedName()
	index := s.add(xmlNode{name: local})
	for s.visit(depth) && s.attribute(index) {
	}
	content, children := s.since(s.at), 0
	if !s.skip("/>") {
		s.expect(">")
		from := s.at
		children = s.content(index, depth)
		content = s.since(from)
		s.expect("</")
		if closing, _ := s.qualifiedName(); !bytes.Equal(s.bytes(closing), s.bytes(full)) {
			s.fail(ErrNotXML)
		}
		s.peek()
		s.expect(">")
	}
	n := &s.xml.nodes[index]
	n.all, n.content, n.hasChildren, n.next = s.since(start), content, children > 0, int32(len(s.xml.nodes))
}

// attribute reads one, with the space before it, if the tag has any more.
func (s *Scanner) attribute(parent int) bool {
	start := s.at
	if c := s.peek(); c == '>' || c == '/' {
		return false
	}
	spaced := s.at > start
	full, local := s.qualifiedName()
	s.peek()
	s.expect("=")
	quote := s.peek()
	if !spaced || quote != '"' && quote != '\'' {
		s.fail(ErrNotXML)
		return false
	}
	s.at++
	n := xmlNode{kind: xmlAttribute, name: local, content: s.characters(quote)}
	if !s.accept(quote) || bytes.IndexByte(s.bytes(n.content), '<') >= 0 {
		s.fail(ErrNotXML)
	}
	if prefix, _, _ := bytes.Cut(s.bytes(full), []byte(":")); string(prefix) == "xmlns" {
		n.kind = xmlNamespace
	} else {
		s.xml.nodes[parent].hasAttributes = true
	}
	n.all = s.since(start)
	s.add(n)
	return true
}

func (s *Scanner) qualifiedName() (full, local span) {
	start := s.at
	if local = s.simpleName(); s.accept(':') {
		local = s.simpleName()
	}
	return s.since(start), local
}

func (s *Scanner) simpleName() span {
	start := s.at
	for s.at < len(s.doc) {
		r, size := utf8.DecodeRune(s.doc[s.at:])
		if !unicode.IsLetter(r) && r != '_' && (s.at == start || !unicode.IsDigit(r) && r != '-' && r != '.' && r != '·' && !unicode.IsMark(r)) {
			break
		}
		s.at += size
	}
	if s.at == start {
		s.fail(ErrNotXML)
	}
	return s.since(start)
}

// characters reads up to a byte, or the end, and checks the references on the way.
func (s *Scanner) characters(stop byte) span {
	start := s.at
	text, _, _ := bytes.Cut(s.doc[start:], []byte{stop})
	s.at += len(text)
	for at := bytes.IndexByte(text, '&'); at >= 0; at = bytes.IndexByte(text, '&') {
		_, size, err := reference(text[at:])
		if err != nil {
			s.fail(err)
			break
		}
		text = text[at+size:]
	}
	return s.since(start)
}

var xmlEntities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "apos": '\'', "quot": '"'}

// reference decodes the &...; that b begins with.
func reference(b []byte) (r rune, size int, err error) {
	body, _, closed := bytes.Cut(b[1:], []byte(";"))
	digits, numeric := bytes.CutPrefix(body, []byte("#"))
	switch r = xmlEntities[string(body)]; {
	case !closed:
		return 0, 0, ErrNotXML
	case !numeric && r == 0:
		return 0, 0, ErrDTD
	case numeric:
		base := 10
		if hex, ok := bytes.CutPrefix(digits, []byte("x")); ok {
			base, digits = 16, hex
		}
		n, err := strconv.ParseUint(string(digits), base, 31)
		if r = rune(n); err != nil || !isXMLCharacter(r) {
			return 0, 0, ErrNotXML
		}
	}
	return r, len(body) + 2, nil
}

func isXMLCharacter(r rune) bool {
	return r == '\t' || r == '\n' || r == '\r' || r >= ' ' && utf8.ValidRune(r) && r != 0xFFFE && r != 0xFFFF
}

func xmlCharacters(doc []byte) (ascii, valid bool) {
	ascii = true
	for at := skipPlain(doc, 0); at < len(doc); at = skipPlain(doc, at) {
		r, size := utf8.DecodeRune(doc[at:])
		if r == utf8.RuneError && size == 1 || !isXMLCharacter(r) {
			return false, false
		}
		at, ascii = at+size, ascii && size == 1
	}
	return ascii, true
}

// peek skips white space, which is JSON's, and returns the next byte, or 0 at the end.
func (s *Scanner) peek() (c byte) {
	s.at, c = token(s.doc, s.at)
	return c
}

func (s *Scanner) accept(c byte) bool {
	if s.at == len(s.doc) || s.doc[s.at] != c {
		return false
	}
	s.at++
	return true
}

func (s *Scanner) skip(text string) bool {
	if rest := s.doc[s.at:]; len(rest) < len(text) || string(rest[:len(text)]) != text {
		return false
	}
	s.at += len(text)
	return true
}

func (s *Scanner) expect(text string) {
	if !s.skip(text) {
		s.fail(ErrNotXML)
	}
}

// until reads past end, and returns what came before it.
func (s *Scanner) until(end string) span {
	start := s.at
	before, _, _ := bytes.Cut(s.doc[start:], []byte(end))
	s.at += len(before)
	found := s.since(start)
	s.expect(end)
	return found
}
