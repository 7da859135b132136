package payload

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weirproxy/weir/internal/expr"
)

type xmlCodec struct{ transcoder }

// Plan puts every attribute beneath its element, where masks look for it.
func (c xmlCodec) Plan(spec Spec) (*Plan, error) {
	if slices.ContainsFunc(spec.Fields, hasPrefix) {
		return nil, errXMLPrefix
	}
	spec.Masks, spec.Only = slices.Clone(spec.Masks), slices.Clone(spec.Only)
	for i := range spec.Masks {
		spec.Masks[i].Path = nestAttributes(spec.Masks[i].Path)
	}
	for i := range spec.Only {
		spec.Only[i] = nestAttributes(spec.Only[i])
	}
	return c.transcoder.Plan(spec)
}

func (c xmlCodec) Check(b []byte, paths []expr.Path) error {
	if slices.ContainsFunc(paths, hasPrefix) {
		return errXMLPrefix
	}
	return c.transcoder.Check(b, paths)
}

func hasPrefix(path expr.Path) bool {
	return slices.ContainsFunc(path, func(step expr.Step) bool { return strings.Contains(step.Name, ":") })
}

// nestAttributes also drops prefixes, which a rule's author may copy from a document.
func nestAttributes(path []string) (nested []string) {
	local := func(name string) string { return name[strings.IndexByte(name, ':')+1:] }
	for _, step := range path {
		element, attribute, found := strings.Cut(step, "@")
		if element != "" {
			nested = append(nested, local(element))
		}
		if found {
			nested = append(nested, "@"+local(attribute))
		}
	}
	return nested
}

func (*xmlLayout) edit(s *Scanner, c *cover) {
	if mask, _ := c.plan(anObject); mask != nil {
		s.refuseMask() // a document needs a root
		return
	}
	s.editChildren(0, c)
}

func (s *Scanner) drop(of span) { s.cut(int(of.from), int(of.to)) }

// editChildren masks what is in an element.
func (s *Scanner) editChildren(index int32, c *cover) {
	parent := &s.xml.nodes[index]
	textMask, _ := c.member(xmlTextName.exact, xmlTextName.folded).plan(aScalar)
	if textMask == nil && parent.hasText {
		s.refuseEmbedded(s.textOf(index))
	}
	written := false // the masked text
	for i := index + 1; i < parent.next; i = s.xml.nodes[i].next {
		switch n := &s.xml.nodes[i]; n.kind {
		case xmlElement:
			local := s.localName(i)
			s.editElement(i, c.member(local, s.fold(local)), index == 0)
		case xmlAttribute:
			name := s.attributeName(nil, i)
			s.editAttribute(i, c.member(name.exact, name.folded))
		case xmlRemark: // it may hold an element that was commented out
			if textMask != nil || bytes.IndexByte(s.bytes(n.all)[1:], '<') >= 0 {
				s.drop(n.all)
			}
		case xmlText, xmlCDATA:
			if textMask == nil || !parent.hasText {
				continue
			}
			if s.drop(n.all); !written {
				s.out, written = appendEscaped(s.out, s.maskText(textMask, s.textOf(index))), true
			}
		}
	}
}

func (s *Scanner) editAttribute(index int32, c *cover) {
	switch mask, beneath := c.plan(aScalar); {
	case mask != nil && mask.Kind == Remove:
		s.drop(s.xml.nodes[index].all)
	case mask != nil:
		s.drop(s.xml.nodes[index].content)
		s.out = appendEscaped(s.out, s.maskText(mask, s.textOf(index)))
	case beneath != nil:
		s.refuseEmbedded(s.textOf(index))
	}
}

func (s *Scanner) editElement(index int32, c *cover, isRoot bool) {
	n := &s.xml.nodes[index]
	mask, beneath := c.plan(anObject)
	switch {
	case beneath != nil:
		s.editChildren(index, beneath)
		return
	case mask == nil:
		return
	case mask.Kind == Remove && isRoot, mask.Kind > Redact && !n.isText():
		s.refuseMask()
		return
	case mask.Kind == Remove:
		s.drop(n.all)
		return
	}
	// The attributes of text are fields of their own. Those of an object are part of it.
	for i := index + 1; i < n.next && s.xml.nodes[i].isAttribute(); i++ {
		if s.xml.nodes[i].kind == xmlNamespace {
			continue
		}
		inner := removed
		if name := s.attributeName(nil, i); n.isText() {
			inner = c.member(name.exact, name.folded)
		}
		s.editAttribute(i, inner)
	}
	text := s.textOf(index)
	if c.member(xmlTextName.exact, xmlTextName.folded) != nil && mask.Kind > Redact {
		mask = removal // its text is hidden by another rule too
	}
	if text = s.maskText(mask, text); s.doc[n.content.from] != '/' || n.content.from < n.content.to {
		s.drop(n.content)
		s.out = appendEscaped(s.out, text)
	} else if len(text) > 0 { // <a/> needs an end tag now
		s.cut(int(n.content.from), int(n.all.to))
		s.out = append(appendEscaped(append(s.out, '>'), text), "</"...)
		s.out = append(append(s.out, s.doc[n.all.from+1:n.name.to]...), '>')
	}
}

// appendEscaped writes ASCII alone, which suits every encoding that a document may declare.
func appendEscaped(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r < ' ' || r > '~' || bytes.ContainsRune([]byte(`<>&"'`), r) {
			dst = append(strconv.AppendInt(append(dst, "&#"...), int64(r), 10), ';')
		} else {
			dst = append(dst, byte(r))
		}
		text = text[size:]
	}
	return dst
}
