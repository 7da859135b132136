package wire

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var tagsType = reflect.TypeFor[kmsg.Tags]()

// A census measures a message.
type census struct {
	items       int // in all its lists
	longestText int
}

// tidy removes the tagged fields that kmsg could not name, which may carry anything, a
// broker's address included. It measures the message on the way.
func tidy(message any) (c census) {
	c.visit(reflect.ValueOf(message))
	return c
}

func (c *census) visit(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		c.longestText = max(c.longestText, v.Len())
	case reflect.Pointer:
		c.visit(v.Elem())
	case reflect.Slice:
		switch v.Type().Elem().Kind() {
		case reflect.Uint8:
			return
		case reflect.Struct, reflect.String:
			for i := range v.Len() {
				c.visit(v.Index(i))
			}
		}
		c.items += v.Len()
	case reflect.Struct:
		if v.Type() == tagsType {
			v.SetZero()
			return
		}
		for i := range v.NumField() {
			c.visit(v.Field(i))
		}
	}
}
