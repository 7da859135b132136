package policies

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload/schema"
	"github.com/weirproxy/weir/internal/record"
	"github.com/weirproxy/weir/policies/internal/probe"
	"github.com/weirproxy/weir/policies/internal/query"
	"github.com/weirproxy/weir/policies/internal/view"
)

// maxProbes is how many pairs of a principal and a stream Diagnose tries.
const maxProbes = 50_000

// A Finding is something that "weir policy check" has to say about rows and fields.
type Finding struct {
	// Error is false for what works, but not as well as it could.
	Error   bool   `json:"error"`
	Where   string `json:"where"`
	Message string `json:"message"`
}

// Diagnose tries the rules about records for each kind of user on each stream, granted
// or not. It finds rules that fail or do not compile, filters that lack a choice about
// hidden keys, and paths and masks that do not suit a schema.
func (e *Engine) Diagnose(ctx context.Context) []Finding {
	r := e.revision()
	probes := probe.Choose(r.rules, r.catalog)
	d := diagnosis{Engine: e, revision: r, probes: probes, told: map[view.Finding]bool{}}
	d.schemas = cmp.Or(e.cfg.Schemas, new(schema.Resolver)) // nil would compile schema files for each probe
	for i, stream := range probes.Streams {
		if i > 0 && (i+1)*len(probes.Principals) > maxProbes || ctx.Err() != nil {
			d.found = append(d.found, Finding{Where: "policy", Message: fmt.Sprintf(
				"rows and masks were tried on only %d of %d streams, beginning with those that rules name", i, len(probes.Streams))})
			break
		}
		d.tryStream(ctx, stream)
	}
	return d.found
}

type diagnosis struct {
	*Engine
	revision *revision
	probes   probe.Probes
	schemas  *schema.Resolver
	examiner view.Examiner // of the stream being tried
	told     map[view.Finding]bool
	found    []Finding
}

func (d *diagnosis) tryStream(ctx context.Context, name string) {
	stream := d.revision.catalog.Streams[name]
	d.examiner = view.Examiner{Named: d.probes.Named[name], MayChange: sync.OnceValue(func() bool { return stream != nil && d.othersMayChange(stream) })}
	for _, p := range d.probes.Principals {
		var found []view.Finding
		switch {
		case stream == nil:
			// Its formats are not known, so only what is wrong under any counts.
			if found = d.try(ctx, p, &catalog.Stream{Name: name}); len(found) > 0 {
				structured := d.try(ctx, p, &catalog.Stream{Name: name, Payload: catalog.Payload{KeyFormat: catalog.JSON}})
				found = slices.DeleteFunc(found, func(f view.Finding) bool { return !slices.Contains(structured, f) })
			}
		case stream.View == nil:
			found = d.try(ctx, p, stream)
		default:
			if err := d.CheckThrough(p.Principal, name, stream.View.On); err != nil {
				found = []view.Finding{{Error: true, Message: "the view cannot be read: " + err.Error()}}
			}
		}
		for _, f := range found {
			d.tell(f, p, name, stream != nil)
		}
	}
}

func (d *diagnosis) try(ctx context.Context, p probe.Principal, stream *catalog.Stream) (found []view.Finding) {
	run := &query.Run{Rules: d.revision.rules, Catalog: d.revision.catalog, Now: d.cfg.Now()}
	setting := d.setting(run.Catalog, stream.Name)
	setting.Stream, setting.Schemas = stream, d.schemas
	setting.Secret = make([]byte, 32) // nothing is hashed, and offline there is no secret

	// Input fails only for a principal with no name.
	input, _ := query.Input(p.Principal, record.Read, record.Stream.Named(stream.Name))
	if v, err := view.New(run, input, setting); err != nil {
		found = append(found, view.Finding{Error: true, Message: "no record can be read: " + err.Error()})
	} else if v != nil {
		found = d.examiner.View(ctx, v)
	}
	input, _ = query.Input(p.Principal, writing, record.Stream.Named(stream.Name))
	if i, err := view.NewIntake(run, input, setting); err != nil {
		found = append(found, view.Finding{Error: true, Message: "no record can be written: " + err.Error()})
	} else if i != nil {
		found = append(found, d.examiner.Intake(ctx, i)...)
	}
	return found
}

// othersMayChange leaves out the owner, who holds every right whether or not it uses them.
func (d *diagnosis) othersMayChange(stream *catalog.Stream) bool {
	object := record.Stream.Named(stream.Name)
	return slices.ContainsFunc(d.probes.Principals, func(p probe.Principal) bool {
		return p.Name != stream.Owner && (d.Allow(p.Principal, record.Update, object).Allowed || d.Allow(p.Principal, record.Delete, object).Allowed)
	})
}

// tell gives each finding once, with the first principal that met it.
func (d *diagnosis) tell(f view.Finding, p probe.Principal, stream string, exists bool) {
	where, example := cmp.Or(f.Rule, "policy"), fmt.Sprintf(" (for %s on stream %q)", p.Who, stream)
	if f.Rule == "" && exists {
		where, example = "stream:"+stream, fmt.Sprintf(" (for %s)", p.Who)
	}
	if f.Rule = where; d.told[f] {
		return
	}
	d.told[f] = true
	message, hint, hasHint := strings.Cut(f.Message, "\n")
	if message += example; hasHint {
		message += "\n" + hint
	}
	d.found = append(d.found, Finding{Error: f.Error, Where: where, Message: message})
}
