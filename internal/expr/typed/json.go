package typed

import (
	"bytes"
	"encoding/json"
	"strings"
)

func init() {
	define("JSON_VALUE", function{2, 2, checkJSONValue, compileJSONValue, nil})
}

// A pathStep is a member of an object, or with an index of 0 or more an element of an array.
type pathStep struct {
	name  string
	index int64
}

func parsePath(path string) (steps []pathStep, ok bool) {
	s := scanner{text: []byte(strings.TrimSpace(path))}
	if s.acceptWord("lax ") || s.acceptWord("strict ") {
		s.text = bytes.TrimSpace(s.text)
	}
	s.require(s.accept('$'))
	for !s.bad && len(s.text) > 0 {
		step := pathStep{index: -1}
		if s.accept('.') && (len(s.text) == 0 || s.text[0] != '[') {
			end := bytes.IndexAny(append(s.text[:len(s.text):len(s.text)], '.'), ".[")
			step.name, s.text = string(s.text[:end]), s.text[end:]
			s.require(end > 0 && !strings.ContainsAny(step.name, "*()?\"' "))
		} else if s.require(s.accept('[')); len(s.text) > 0 && (s.text[0] == '\'' || s.text[0] == '"') {
			name, rest, _ := bytes.Cut(s.text[1:], s.text[:1])
			step.name, s.text = string(name), rest
			s.require(s.accept(']'))
		} else {
			step.index = s.number(1, 9)
			s.require(s.accept(']'))
		}
		steps = append(steps, step)
	}
	return steps, s.done()
}

func checkJSONValue(c *checker) {
	takes(stringType, stringType)(c)
	if path := c.constant(1, "path"); len(path) > maxPattern {
		c.refuse(1, "a path is over %d bytes\nhint: shorten it", maxPattern)
	} else if _, ok := parsePath(path); !ok {
		c.refuse(1, "JSON_VALUE cannot read this path\nhint: use names and indexes alone, as in '$.rooms[0].name'")
	}
}

// compileJSONValue gives NULL unless the text is JSON and the path leads to a single value.
func compileJSONValue(e *Expr) Func {
	steps, _ := parsePath(e.word(1))
	return unary(e, func(_ *Env, v Value) Value {
		if !json.Valid(v.B) {
			return Value{}
		}
		value := bytes.TrimSpace(v.B)
		for _, step := range steps {
			if value = step.follow(value); value == nil {
				return Value{}
			}
		}
		switch value[0] {
		case '{', '[', 'n':
			return Value{}
		case '"':
			return OfBytes(unquoteJSON(value))
		}
		return OfBytes(value)
	})
}

// follow takes valid JSON. Of members with one name, the last counts.
func (s pathStep) follow(value []byte) (found []byte) {
	if value[0] != '{' && s.index < 0 || value[0] != '[' && s.index >= 0 {
		return nil
	}
	rest := value[1 : len(value)-1]
	for i := int64(0); ; i++ {
		if value, rest = cutJSON(rest); len(value) == 0 {
			return found
		} else if i == s.index {
			return value
		} else if s.index < 0 {
			named := view(unquoteJSON(value)) == s.name
			if value, rest = cutJSON(rest); named {
				found = value
			}
		}
	}
}

// cutJSON takes the next name or value from the inside of a valid object or array.
func cutJSON(text []byte) (value, rest []byte) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case depth == 0 && (c == ',' || c == ':'):
			return bytes.TrimSpace(text[:i]), text[i+1:]
		}
	}
	return bytes.TrimSpace(text), nil
}

func unquoteJSON(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // it is known to be a valid string
	return []byte(text)
}
