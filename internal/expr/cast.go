package expr

import "bytes"

var trueText, falseText = []byte("true"), []byte("false")

// ToText is SQL's cast to a string. Like the other casts, it is unknown where it cannot be made.
func ToText(v Value) Value {
	switch v.Kind {
	case String, Number:
		return Value{String, v.Text}
	case True:
		return Value{String, trueText}
	case False:
		return Value{String, falseText}
	}
	return unknown
}

// ToBoolean reads "true" and "false" in any case.
func ToBoolean(v Value) Value {
	switch {
	case v.Kind == True, v.Kind == False:
		return v
	case v.Kind == String && bytes.EqualFold(bytes.TrimSpace(v.Text), trueText):
		return Bool(true)
	case v.Kind == String && bytes.EqualFold(bytes.TrimSpace(v.Text), falseText):
		return Bool(false)
	}
	return unknown
}

// ToNumber reads decimal notation, with spaces around it or not.
func ToNumber(v Value) Value {
	switch v.Kind {
	case Number:
		return v
	case String:
		if text := bytes.TrimSpace(v.Text); isDecimal(text) {
			return Value{Number, bytes.TrimPrefix(text, []byte("+"))}
		}
	}
	return unknown
}

func isDecimal(text []byte) bool {
	whole, rest := cutDigits(cutSign(text))
	fraction := 0
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	if len(rest) > 0 && (rest[0] == 'e' || rest[0] == 'E') {
		var exponent int
		if exponent, rest = cutDigits(cutSign(rest[1:])); exponent == 0 {
			return false
		}
	}
	return whole+fraction > 0 && len(rest) == 0
}

func cutSign(text []byte) []byte {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

func cutDigits(text []byte) (count int, rest []byte) {
	for count < len(text) && text[count] >= '0' && text[count] <= '9' {
		count++
	}
	return count, text[count:]
}
