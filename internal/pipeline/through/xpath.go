package through

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"regexp"
	"strings"

	"github.com/antchfx/xmlquery"
	"github.com/antchfx/xpath"

	"github.com/weirproxy/weir/internal/payload"
)

// XPath can cost any power of a document's size. So each move through the document, and
// each few bytes of text read, is a step, and a document gets steps in proportion to its size.
const (
	maxXPath      = 1024 // in bytes
	maxNamespaces = 32
	maxDocument   = 1 << 20

	baseSteps    = 20_000
	stepsPerByte = 32
	bytesPerStep = 8
)

var (
	errDear       = errors.New("the XPath takes too many steps on this document")
	errXPathFails = errors.New("the XPath cannot be evaluated on this document")
	errNotXML     = errors.New("the value is not XML")
	errLarge      = fmt.Errorf("the document is over XPath's limit of %d bytes", maxDocument)

	seed = maphash.MakeSeed()

	literals = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	// unmetered functions do work that no step counts.
	unmetered = regexp.MustCompile(`(matches|replace|string-join)[\s\pZ\v\x85]*\(`)
)

type xpathCondition struct {
	source     string
	namespaces map[string]string
}

func compileXPath(source string, namespaces map[string]string) (*xpathCondition, error) {
	switch {
	case len(source) > maxXPath:
		return nil, fmt.Errorf("the text has %d bytes, and the limit is %d", len(source), maxXPath)
	case len(namespaces) > maxNamespaces:
		return nil, fmt.Errorf("%d namespaces are over the limit of %d", len(namespaces), maxNamespaces)
	}
	bare := literals.ReplaceAllString(source, "''")
	if found := unmetered.FindStringSubmatch(bare); found != nil {
		return nil, fmt.Errorf("%s() is not in XPath 1.0, and its cost has no bound\nhint: --regex takes a regular expression", found[1])
	}
	if !balanced(bare) {
		return nil, errors.New("its parentheses do not pair up")
	}
	c := &xpathCondition{source: "boolean(" + source + ")"}
	if len(namespaces) > 0 {
		c.namespaces = namespaces
	}
	if _, err := xpath.CompileWithNS(c.source, c.namespaces); err != nil {
		return nil, fmt.Errorf("%.200q\nhint: write XPath 1.0, as in /order[total > 100]", strings.ReplaceAll(err.Error(), c.source, source))
	}
	return c, nil
}

// balanced keeps the source inside boolean(), where all of it must parse: the library
// ignores whatever follows a whole expression.
func balanced(source string) bool {
	depth := 0
	for _, c := range source {
		switch {
		case c == '(':
			depth++
		case c == ')' && depth == 0, c == ',' && depth == 0:
			return false
		case c == ')':
			depth--
		}
	}
	return depth == 0
}

// An xpathReading has an expression of its own, since evaluating one changes it.
type xpathReading struct{ compiled *xpath.Expr }

func (r *xpathReading) holds(c *xpathCondition, document []byte) (holds bool, err error) {
	if len(document) > maxDocument {
		return false, errLarge
	}
	// The codec refuses DTDs, entities and deep nesting.
	if err := payload.XML.Check(document, nil); err != nil {
		return false, err
	}
	root, err := xmlquery.Parse(bytes.NewReader(bytes.TrimPrefix(document, []byte("\uFEFF"))))
	if err != nil { // its message quotes the payload
		return false, errNotXML
	}
	if r.compiled == nil {
		if r.compiled, err = xpath.CompileWithNS(c.source, c.namespaces); err != nil {
			return false, err
		}
	}
	steps := baseSteps + stepsPerByte*len(document)
	defer func() {
		if recover() == nil { // the library panics on operands of the wrong type, and the meter when it runs out
			return
		}
		if r.compiled, err = nil, errXPathFails; steps < 0 {
			err = errDear
		}
	}()
	return r.compiled.Evaluate(&meter{*xmlquery.CreateXPathNavigator(root), &steps}) == true, nil
}

// A meter is a navigator that counts its steps.
type meter struct {
	xmlquery.NodeNavigator
	left *int
}

func (m *meter) spend(steps int) {
	if *m.left -= steps; *m.left < 0 {
		panic(errDear)
	}
}

func (m *meter) moved(ok bool) bool {
	m.spend(1)
	return ok
}

func (m *meter) MoveToParent() bool        { return m.moved(m.NodeNavigator.MoveToParent()) }
func (m *meter) MoveToChild() bool         { return m.moved(m.NodeNavigator.MoveToChild()) }
func (m *meter) MoveToNext() bool          { return m.moved(m.NodeNavigator.MoveToNext()) }
func (m *meter) MoveToPrevious() bool      { return m.moved(m.NodeNavigator.MoveToPrevious()) }
func (m *meter) MoveToNextAttribute() bool { return m.moved(m.NodeNavigator.MoveToNextAttribute()) }

func (m *meter) MoveToFirst() bool {
	for n := m.Current(); n != nil; n = n.PrevSibling {
		m.spend(1)
	}
	return m.NodeNavigator.MoveToFirst()
}

func (m *meter) MoveTo(other xpath.NodeNavigator) bool {
	o, ok := other.(*meter)
	return m.moved(ok && m.NodeNavigator.MoveTo(&o.NodeNavigator))
}

func (m *meter) Copy() xpath.NodeNavigator {
	m.spend(1)
	return new(*m)
}

// Identity spares the library from telling nodes apart by counting their siblings.
func (m *meter) Identity() uint64 {
	m.spend(1)
	type node struct {
		at           *xmlquery.Node
		kind         xpath.NodeType
		prefix, name string // of an attribute
	}
	id := node{at: m.Current(), kind: m.NodeType()}
	if id.kind == xpath.AttributeNode {
		id.prefix, id.name = m.Prefix(), m.LocalName()
	}
	return maphash.Comparable(seed, id)
}

func (m *meter) Value() string {
	if m.NodeType() == xpath.ElementNode {
		m.spend(descendants(m.Current()))
	}
	value := m.NodeNavigator.Value()
	m.spend(1 + len(value)/bytesPerStep)
	return value
}

func descendants(n *xmlquery.Node) (count int) {
	for child := n.FirstChild; child != nil; child = child.NextSibling {
		count += 1 + descendants(child)
	}
	return count
}
