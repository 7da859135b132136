package wire

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var tagsType = reflect.TypeFor[kmsg.Tags]()

// DropUnknownTags removes the tagged fields that kmsg could not name. They may
// carry anything, a broker's address or a topic's name included.
func DropUnknownTags(message interface{ IsFlexible() bool }) {
	if message.IsFlexible() {
		dropTags(reflect.ValueOf(message))
	}
}

func dropTags(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		dropTags(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Struct {
			for i := range v.Len() {
				dropTags(v.Index(i))
			}
		}
	case reflect.Struct:
		if v.Type() == tagsType {
			v.SetZero()
			return
		}
		for i := range v.NumField() {
			dropTags(v.Field(i))
		}
	}
}
