package control

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"GET /v1/replica":   get((*caller).showReplica),
		"POST /v1/adjust":   post((*caller).adjust),
		"POST /v1/restart":  stop(record.Restart),
		"POST /v1/shutdown": stop(record.Shutdown),
	})
}

var logLevels = []string{"debug", "info", "warn", "error"}

// probes need no login.
var probes = map[string]func(*Service) error{
	"GET /livez":   func(*Service) error { return nil }, // a restart would not bring Kafka back
	"GET /healthz": (*Service).serving,
	"GET /readyz":  (*Service).Ready,
}

// AddProbes serves what load balancers and Kubernetes ask.
func (s *Service) AddProbes(mux *http.ServeMux) {
	for pattern, probe := range probes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, api.Health{Status: "ok"}, probe(s)) })
	}
}

// Ready says why this replica should be sent no new clients.
func (s *Service) Ready() error {
	if s.withdrawn.Load() {
		return refuse(http.StatusServiceUnavailable, "this replica has been withdrawn\nhint: \"weir adjust --withdrawn=false\" brings it back")
	}
	return s.serving()
}

func (c *caller) showReplica(context.Context) (api.Replica, error) {
	if err := c.need(record.Discover, record.TheCluster); err != nil {
		return api.Replica{}, err
	}
	replica := api.Replica{Name: c.config.Replica, Revision: c.state().Revision, Withdrawn: c.withdrawn.Load()}
	if c.config.LogLevel != nil {
		replica.LogLevel = c.config.LogLevel.String()
	}
	return replica, nil
}

func (c *caller) adjust(ctx context.Context, req api.Adjust) (api.Replica, error) {
	if req == (api.Adjust{}) {
		return c.showReplica(ctx)
	}
	if err := c.need(record.Adjust, record.TheCluster); err != nil {
		return api.Replica{}, err
	}
	switch {
	case req.LogLevel == "":
	case !slices.Contains(logLevels, req.LogLevel):
		return api.Replica{}, invalid("%.40q is not a level of the log\nhint: choose from %s", req.LogLevel, strings.Join(logLevels, ", "))
	case c.config.LogLevel == nil:
		return api.Replica{}, conflict("the program that runs this gateway does not let its log be adjusted")
	default:
		c.reportChange(record.Adjust, record.TheCluster, "set this replica's log level to %s", req.LogLevel)
		_ = c.config.LogLevel.UnmarshalText([]byte(req.LogLevel)) // one of logLevels
	}
	if req.Withdrawn != nil {
		c.reportChange(record.Adjust, record.TheCluster, "set this replica's withdrawn to %t", *req.Withdrawn)
		c.withdrawn.Store(*req.Withdrawn)
	}
	return c.showReplica(ctx)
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
		c.reportChange(right, record.TheCluster, "asked this replica to stop")
		c.config.Stop(right)
		return outcome(c.state()), nil
	})
}
