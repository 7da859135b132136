package gateway

import (
	"context"
	"reflect"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A refusal is a no in Kafka's terms, for a request or for one item in it.
type refusal struct {
	code   *kerr.Error
	reason string
}

// A typedRequest is any of kmsg's requests, with the type of its response.
type typedRequest[Resp any] interface {
	kmsg.Request
	RequestWith(context.Context, kmsg.Requestor) (Resp, error)
}

// forwardSome serves a request that may be partly allowed. It takes the items that
// check refuses out of it, forwards the rest, and adds an answer for each refused one.
func forwardSome[Resp kmsg.Response, Item, Answer any](
	x *exchange, req typedRequest[Resp], items *[]Item, answers func(Resp) *[]Answer, check func(*Item) *refusal,
) (resp Resp, err error) {
	denied := sift[Answer](items, check)
	if len(*items) == 0 && len(denied) > 0 {
		resp = req.ResponseKind().(Resp)
	} else if resp, err = req.RequestWith(x.ctx, x); err != nil {
		return resp, err
	}
	*answers(resp) = append(*answers(resp), denied...)
	return resp, nil
}

// sift removes the items that check refuses, and returns their answers.
func sift[Answer, Item any](items *[]Item, check func(*Item) *refusal) (denied []Answer) {
	*items = keep(*items, func(item *Item) bool {
		no := check(item)
		if no != nil {
			denied = append(denied, answer[Answer](*item, no))
		}
		return no == nil
	})
	return denied
}

// keep filters in place. Null stays null and empty stays empty: Kafka reads null as "all".
func keep[T any](items []T, wanted func(*T) bool) []T {
	kept := items[:0]
	for i := range items {
		if wanted(&items[i]) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

// refuse answers a whole request, by its response's own error code.
func refuse[Resp kmsg.Response](req kmsg.Request, no *refusal) Resp {
	resp := req.ResponseKind()
	no.writeTo(reflect.ValueOf(resp).Elem())
	return resp.(Resp)
}

// answer builds the refusal of one item. In Kafka's protocol an answer repeats its
// item's name and partitions under the same field names, so one function serves all APIs.
func answer[Answer any](item any, no *refusal) (a Answer) {
	mirror(reflect.ValueOf(&a).Elem(), reflect.ValueOf(item), no)
	return a
}

// namingFields say what an item is about. An item that is a bare string or number
// goes into the first that the answer has.
var namingFields = []string{"Topic", "TopicID", "Partition", "Group", "GroupID", "TransactionalID", "Key", "User", "ResourceType", "ResourceName"}

func mirror(answer, item reflect.Value, no *refusal) {
	answer.Addr().Interface().(interface{ Default() }).Default()
	no.writeTo(answer)
	if item.Kind() != reflect.Struct {
		for _, name := range namingFields {
			if assign(answer.FieldByName(name), item) {
				return
			}
		}
		return
	}
	for _, name := range namingFields {
		assign(answer.FieldByName(name), item.FieldByName(name))
	}
	to, from := answer.FieldByName("Partitions"), item.FieldByName("Partitions")
	if to.IsValid() && from.IsValid() {
		to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			mirror(to.Index(i), from.Index(i), no)
		}
	}
}

func assign(to, from reflect.Value) bool {
	switch {
	case !to.IsValid() || !from.IsValid():
		return false
	case to.Type() == from.Type():
		to.Set(from)
	case to.Type() == reflect.PointerTo(from.Type()):
		to.Set(reflect.New(from.Type()))
		to.Elem().Set(from)
	default:
		return false
	}
	return true
}

func (no *refusal) writeTo(answer reflect.Value) {
	assign(answer.FieldByName("ErrorCode"), reflect.ValueOf(no.code.Code))
	if no.reason != "" {
		assign(answer.FieldByName("ErrorMessage"), reflect.ValueOf(no.reason))
	}
	for _, name := range []string{"Offset", "BaseOffset", "StartOffset", "HighWatermark", "LowWatermark"} {
		assign(answer.FieldByName(name), reflect.ValueOf(int64(-1)))
	}
}
