package differential

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// incomparable are the fields that differ between any two clients of one broker, or on purpose.
// Records and aborted transactions are compared as a client delivers them.
var incomparable = []string{
	"UnknownTags", "ThrottleMillis", "ErrorMessage", "Host", "Port", "ClientHost", "TopicID", "ProducerID", "MemberID", "LeaderID",
	"SessionID", "Records", "RecordBatches", "AbortedTransactions",
}

// naming are the fields that count beside an error code. Clients read no others then.
var naming = []string{"ErrorCode", "Topic", "Partition", "Group", "ResourceName"}

// describe prints a message, with its lists sorted.
func describe(message any) string { return describeValue(reflect.ValueOf(message)) }

func describeValue(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			return "null"
		}
		return describeValue(v.Elem())
	case reflect.Slice:
		if raw, ok := v.Interface().([]byte); ok {
			return describeBytes(raw)
		}
		for i := range v.Len() {
			parts = append(parts, describeValue(v.Index(i)))
		}
		parts = slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "{Name:max.message.bytes ") })
		slices.Sort(parts)
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		if found, ok := v.Interface().(kmsg.ListOffsetsResponseTopicPartition); ok && found.Timestamp > 0 && found.Timestamp < epoch-1000 {
			return "a marker, with the broker's time"
		}
		code := v.FieldByName("ErrorCode")
		for field, value := range v.Fields() {
			if !slices.Contains(incomparable, field.Name) && (!code.IsValid() || code.IsZero() || slices.Contains(naming, field.Name)) {
				parts = append(parts, field.Name+":"+describeValue(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v)
}

func describeBytes(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%q", b)
}

// errorCodes lists a response's errors, at any depth.
func errorCodes(message any) (codes []int16) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch {
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case v.Kind() == reflect.Struct:
			for field, value := range v.Fields() {
				if field.Name == "ErrorCode" && !value.IsZero() {
					codes = append(codes, int16(value.Int()))
				}
				walk(value)
			}
		}
	}
	walk(reflect.ValueOf(message).Elem())
	return codes
}
