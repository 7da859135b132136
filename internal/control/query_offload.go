package control

import (
	"cmp"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
)

const chosenParameters = "auto"

var defaultOffload = catalog.Offload{Objective: time.Second, Tolerance: 5 * time.Second, MaxShare: 0.5}

// offloadWith changes some settings, or the defaults if there are none. The engine checks what comes of it.
func offloadWith(o catalog.Offload, req api.Offload) (_ catalog.Offload, err error) {
	if req == (api.Offload{}) {
		return o, nil
	}
	o = cmp.Or(o, defaultOffload)
	if o.Worker = cmp.Or(req.Worker, o.Worker); o.Worker == "" {
		return o, invalid("the settings for offloading need a worker\nhint: name one with --offload")
	}
	for span, text := range map[*time.Duration]string{&o.Objective: req.Objective, &o.Tolerance: req.Tolerance} {
		if *span, err = calendar.Span(cmp.Or(text, span.String())); err != nil {
			return o, invalid("%v", err)
		}
	}
	o.MaxShare, o.Force = *cmp.Or(req.MaxShare, &o.MaxShare), *cmp.Or(req.Force, &o.Force)
	if o.Parameters = cmp.Or(req.Parameters, o.Parameters); o.Parameters == chosenParameters {
		o.Parameters = ""
	}
	return o, nil
}

func describeOffload(o catalog.Offload) *api.Offload {
	if o.Worker == "" {
		return nil
	}
	return &api.Offload{
		Worker: o.Worker, Objective: o.Objective.String(), Tolerance: o.Tolerance.String(), MaxShare: &o.MaxShare,
		Parameters: cmp.Or(o.Parameters, chosenParameters), Force: &o.Force,
	}
}
