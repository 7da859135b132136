package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record/plural"
)

func offloadFlags(cmd *cobra.Command, o *api.Offload) {
	flags := cmd.Flags()
	flags.StringVar(&o.Worker, "offload", "", "under overload, send some events, encrypted, to the worker of this `name` in the gateway's config")
	flags.StringVar(&o.Objective, "latency", "", "the `time` that an event should wait at most, before offloading (default 1s)")
	flags.StringVar(&o.Tolerance, "tolerance", "", "the `time` for which latency may be over that (default 5s)")
	flags.Func("max-share", "the largest `share` of the events to offload (default 0.5)", func(text string) error {
		share, err := strconv.ParseFloat(text, 64)
		if o.MaxShare = &share; err == nil && share > 0 && share <= 1 {
			return nil
		}
		return errors.New("write a number above 0 and up to 1, such as 0.25")
	})
	flags.StringVar(&o.Parameters, "parameters", "", "the encryption's `size`: small, medium, large or auto (default auto)")
	flags.BoolFunc("force-offload", "offload even where the planner finds that it does not pay", func(text string) error {
		force, err := strconv.ParseBool(text)
		o.Force = &force
		return err
	})
}

func (r *report) offload(q api.Query) {
	o := q.Offload
	if o == nil {
		return
	}
	text := fmt.Sprintf("up to %.3g%% to %s, once latency has been over %s for %s", 100**o.MaxShare, o.Worker, o.Objective, o.Tolerance)
	if s := q.Status.Offload; s != nil && s.State != "" {
		text += fmt.Sprintf("\nnow %s: %s\n%s spared it %s; %d came late; the worker was dropped %s",
			s.State, s.Reason, plural.Of(s.Batches, "batch"), plural.Of(s.Spared, "event"), s.Late, plural.Of(s.Drops, "time"))
		if s.Plan != nil {
			text += "\n" + s.Plan.String()
		}
	}
	r.lines("offload", text)
}
