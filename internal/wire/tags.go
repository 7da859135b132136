package wire

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var tagsType = reflect.TypeFor[kmsg.Tags]()

// tidy removes the tagged fields that kmsg could not name, which may carry anything, a
// broker's address included. It returns how many elements the message's lists have.
func tidy(message any) (items int) { return tidyValue(reflect.ValueOf(message)) }

func tidyValue(v reflect.Value) (items int) {
	switch v.Kind() {
	case reflect.Pointer:
		return tidyValue(v.Elem())
	case reflect.Slice:
		switch v.Type().Elem().Kind() {
		case reflect.Uint8:
			return 0
		case reflect.Struct:
			for i := range v.Len() {
				items += tidyValue(v.Index(i))
			}
		}
		return items + v.Len()
	case reflect.Struct:
		if v.Type() == tagsType {
			v.SetZero()
			return 0
		}
		for i := range v.NumField() {
			items += tidyValue(v.Field(i))
		}
	}
	return items
}
