package record

import "strings"

// A Label is a record's level and categories as canonical text, which is how
// seals and signatures bind it: "level", or "level:a,b" with the categories
// sorted. The lowest level is written as nothing, so the empty label is the
// lowest of all, and ":a" is the lowest level with one category.
type Label string

// Level returns the label's level, which is empty for the lowest.
func (l Label) Level() string {
	level, _, _ := strings.Cut(string(l), ":")
	return level
}

// Categories returns the label's categories.
func (l Label) Categories() []string {
	_, list, _ := strings.Cut(string(l), ":")
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}
