package payload

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// XML as policy sees it. An element with text and no children is that text, whatever its
// attributes, so that adding one does not change how it compares; they stand beside it, as
// "price@currency". Any other is an object of its children, its "@attributes" and its
// "#text", or "" if it has none of them. Elements of one name make a list.

// XMLWithLists returns the codec of XML in which the elements with these local names are always lists.
func XMLWithLists(lists []string) Codec {
	l := &xmlLayout{lists: map[string]bool{}}
	for _, name := range lists {
		l.lists[name] = true
	}
	return xmlCodec{transcoder{open: func([]byte) (layout, int, error) { return l, 0, nil }}}
}

type xmlLayout struct{ lists map[string]bool }

var (
	errXMLList = fmt.Errorf("%w: an element is a list in one place and not in another\n"+
		"hint: name the elements that may repeat with --xml-list, and have rules iterate over them", ErrAmbiguous)
	errXMLShape = fmt.Errorf("%w: an element has text where a rule expects none, or the reverse\n"+
		`hint: the attribute of an element with text is "price@currency", and that of any other is item["@sku"]`, ErrAmbiguous)
	errXMLPrefix = errors.New("a rule names an XML element or attribute with a prefix, and so would never find it\n" +
		`hint: write "price" for "o:price"`)
	xmlTextName = newName("#text")
)

// An xmlPlace is a node among its like. For an attribute beside its element, position is the element's in its list.
type xmlPlace struct{ node, position int32 }

func (n *xmlNode) isText() bool { return !n.hasChildren && (n.hasText || !n.hasAttributes) }

func (l *xmlLayout) render(s *Scanner, want *node) {
	if s.parseXML(); want != nil && s.err == nil {
		s.rewind()
		l.element(s, 0, want, 0)
	}
}

func (l *xmlLayout) element(s *Scanner, index int32, want *node, depth int) {
	n := &s.xml.nodes[index]
	if n.isText() && index > 0 {
		if slices.ContainsFunc(want.members, func(m *node) bool { return strings.IndexAny(m.name, "@#") == 0 }) && n.hasText {
			s.fail(errXMLShape)
		}
		s.json = appendQuoted(s.json, s.textOf(index))
		return
	}
	s.emit(want, "{")
	if n.hasText {
		if want.compared() { // a reader may well take the element for its text
			s.fail(errXMLShape)
		}
		if s.key(want, xmlTextName) != nil {
			s.json = appendQuoted(s.json, s.textOf(index))
		}
	}
	base := len(s.xml.stack)
	for i := index + 1; i < n.next && s.visit(depth); i = s.xml.nodes[i].next {
		switch child := &s.xml.nodes[i]; {
		case child.kind == xmlElement:
			s.xml.stack = append(s.xml.stack, xmlPlace{node: i})
		case child.kind == xmlAttribute && s.key(want, s.attributeName(nil, i)) != nil:
			s.json = appendQuoted(s.json, s.textOf(i))
		}
	}
	s.byName(base, func(group []xmlPlace) { l.children(s, group, want, depth+1) })
	s.emit(want, "}")
}

// compared reports whether a rule looks at the value here, and not only at its members.
func (n *node) compared() bool { return n != anything && (n.whole || len(n.slots) > 0) }

// byName visits the places on the stack from base, those of one name together, and takes them off.
func (s *Scanner) byName(base int, visit func(group []xmlPlace)) {
	places := s.xml.stack[base:]
	compare := func(a, b xmlPlace) int { return bytes.Compare(s.localName(a.node), s.localName(b.node)) }
	slices.SortStableFunc(places, compare)
	for len(places) > 0 && s.err == nil {
		size := 1
		for size < len(places) && compare(places[0], places[size]) == 0 {
			size++
		}
		visit(places[:size])
		places = places[size:]
	}
	s.xml.stack = s.xml.stack[:base]
}

// children renders the children of one name, and the attributes that stand beside them.
func (l *xmlLayout) children(s *Scanner, group []xmlPlace, parent *node, depth int) {
	local := s.localName(group[0].node)
	declared := l.lists[string(local)]
	isList := declared || len(group) > 1
	if want := s.key(parent, name{local, s.fold(local)}); want != nil {
		hasText := slices.ContainsFunc(group, func(p xmlPlace) bool { n := &s.xml.nodes[p.node]; return n.isText() || n.hasText })
		if s.checkList(want, isList, hasText && !declared); !isList {
			l.element(s, group[0].node, want, depth)
		} else {
			s.emit(want, "[")
			for i := 0; i < len(group) && s.visit(depth); i++ {
				if inner := s.index(want, i); inner != nil {
					l.element(s, group[i].node, inner, depth+1)
				}
			}
			s.emit(want, "]")
		}
	}

	base := len(s.xml.stack)
	for position, p := range group {
		n := &s.xml.nodes[p.node]
		for i := p.node + 1; i < n.next && s.xml.nodes[i].isAttribute(); i++ {
			switch want := parent.inside(s.attributeName(local, i).folded); {
			case want == nil || s.xml.nodes[i].kind == xmlNamespace:
			case n.isText():
				s.xml.stack = append(s.xml.stack, xmlPlace{i, int32(position)})
			case want != parent.all():
				s.fail(errXMLShape)
			}
			s.visit(depth)
		}
	}
	s.byName(base, func(attributes []xmlPlace) {
		want := s.key(parent, s.attributeName(local, attributes[0].node))
		s.checkList(want, isList, !declared)
		s.beside(attributes, want, len(group), isList)
	})
}

func (n *xmlNode) isAttribute() bool { return n.kind == xmlAttribute || n.kind == xmlNamespace }

// checkList refuses a list where a rule expects one element, since a reader would take
// the first or the last, and one element where it expects a list.
func (s *Scanner) checkList(want *node, isList, couldBeScalar bool) {
	if isList && (len(want.members) > 0 || couldBeScalar && want.compared()) || !isList && want.elements != nil {
		s.fail(errXMLList)
	}
}

// beside renders one attribute of count elements. In a list, null stands for an element that lacks it.
func (s *Scanner) beside(attributes []xmlPlace, want *node, count int, isList bool) {
	if isList {
		s.emit(want, "[")
		defer s.emit(want, "]")
	}
	for position := 0; position < count && s.visit(0); position++ {
		if isList {
			s.comma()
		}
		if len(attributes) == 0 || int(attributes[0].position) != position {
			s.emit(want, "null")
			continue
		}
		s.json = appendQuoted(s.json, s.textOf(attributes[0].node))
		for attributes = attributes[1:]; len(attributes) > 0 && int(attributes[0].position) == position; attributes = attributes[1:] {
			if want != anything { // the same local name in two namespaces
				s.fail(errTwoNames)
			}
		}
	}
}

func (s *Scanner) localName(index int32) []byte { return s.bytes(s.xml.nodes[index].name) }

// attributeName returns "element@attribute" in working space.
func (s *Scanner) attributeName(element []byte, index int32) name {
	s.charge(len(element))
	s.name = append(append(append(s.name[:0], element...), '@'), s.localName(index)...)
	return name{s.name, s.fold(s.name)}
}

// textOf returns an attribute's value or an element's own text, trimmed, in working space.
func (s *Scanner) textOf(index int32) []byte {
	n, text := &s.xml.nodes[index], s.xml.text[:0]
	if n.kind == xmlAttribute {
		text = s.appendCharacters(text, n)
	}
	for i := index + 1; i < n.next; i = s.xml.nodes[i].next {
		if piece := &s.xml.nodes[i]; piece.kind == xmlText || piece.kind == xmlCDATA {
			text = s.appendCharacters(text, piece)
		}
	}
	s.xml.text = text
	return bytes.Trim(text, xmlSpace)
}

// appendCharacters decodes references, and evens out line ends as every XML parser does.
func (s *Scanner) appendCharacters(dst []byte, n *xmlNode) []byte {
	for raw := s.bytes(n.content); len(raw) > 0; {
		c, size := raw[0], 1
		switch {
		case c == '&' && n.kind != xmlCDATA:
			r, size, _ := reference(raw)
			dst, raw = utf8.AppendRune(dst, r), raw[size:]
			continue
		case c == '\r' && len(raw) > 1 && raw[1] == '\n':
			c, size = '\n', 2
		case c == '\r':
			c = '\n'
		}
		if n.kind == xmlAttribute && (c == '\n' || c == '\t') {
			c = ' '
		}
		dst, raw = append(dst, c), raw[size:]
	}
	return dst
}
