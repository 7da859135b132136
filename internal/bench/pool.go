package bench

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A recordPool lets a consumer reuse its records, which leaves more of the cores to what is measured.
type recordPool struct {
	records slicePool[kgo.Record]
	parsed  slicePool[kmsg.Record]
}

func (p *recordPool) GetRecords(n int) []kgo.Record   { return p.records.get(n) }
func (p *recordPool) PutRecords(s []kgo.Record)       { p.records.Put(&s) }
func (p *recordPool) GetKRecords(n int) []kmsg.Record { return p.parsed.get(n) }
func (p *recordPool) PutKRecords(s []kmsg.Record)     { p.parsed.Put(&s) }

type slicePool[T any] struct{ sync.Pool }

func (p *slicePool[T]) get(n int) []T {
	if s, found := p.Get().(*[]T); found && cap(*s) >= n {
		return (*s)[:n]
	}
	return make([]T, n)
}
