package control

import (
	"context"
	"net/http"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{"POST /v1/restart": stop(record.Restart), "POST /v1/shutdown": stop(record.Shutdown)})
}

// stop answers before the replica has stopped: it drains this request like any other.
func stop(right record.Right) handler {
	return post(func(c *caller, _ context.Context, _ struct{}) (api.Outcome, error) {
		if err := c.need(right, record.TheCluster); err != nil {
			return api.Outcome{}, err
		}
		if c.config.Stop == nil {
			return api.Outcome{}, refuse(http.StatusConflict, "the program that runs this gateway does not let it be stopped from outside")
		}
		c.config.Events(record.Event{Kind: record.Changed, Right: right, Object: record.TheCluster, Reason: "asked this replica to stop", Peer: c.peer}.By(c.who))
		c.config.Stop(right)
		return outcome(c.state()), nil
	})
}
