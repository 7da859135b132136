package control

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/control/api"
	"github.com/weirproxy/weir/internal/record"
)

func init() {
	route(map[string]handler{
		"POST /v1/audit/search": post((*caller).searchAudit),
		"POST /v1/audit/export": post((*caller).exportAudit),
		"POST /v1/audit/verify": post((*caller).verifyAudit),
		"POST /v1/audit/trim":   post((*caller).trimAudit),
		"GET /v1/audit/key":     named((*caller).auditKey),
	})
}

// inspect demands the right to read the audit log, and audits its use.
func (c *caller) inspect(how string) error {
	if err := c.need(record.Audit, record.TheCluster); err != nil {
		return err
	}
	c.config.Events(record.Event{Kind: record.Inspected, Right: record.Audit, Object: record.TheCluster, Reason: how, Peer: c.peer}.By(c.who))
	return nil
}

func (c *caller) searchAudit(ctx context.Context, q audit.Query) (audit.Page, error) {
	if err := q.Check(); err != nil {
		return audit.Page{}, invalid("%v", err)
	}
	asked := q
	asked.After, asked.Limit = "", 0 // so that all pages make one entry
	text, _ := json.Marshal(asked)   // it was just decoded
	if err := c.inspect("search " + string(text)); err != nil {
		return audit.Page{}, err
	}
	return c.config.Audit.Search(ctx, q)
}

func (c *caller) exportAudit(_ context.Context, req api.ExportAudit) (jsonLines[audit.Entry], error) {
	return func(ctx context.Context, w io.Writer) error {
		return c.config.Audit.Export(ctx, w, c.who.Name, req.Since)
	}, c.inspect("export")
}

// verifyAudit answers with one line, but may take longer than other requests are given.
func (c *caller) verifyAudit(context.Context, struct{}) (jsonLines[audit.Report], error) {
	return func(ctx context.Context, w io.Writer) error {
		report, err := c.config.Audit.Verify(ctx)
		if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(report)
	}, c.inspect("verify")
}

func (c *caller) trimAudit(_ context.Context, req api.TrimAudit) (jsonLines[api.AuditTrimmed], error) {
	for _, right := range []record.Right{record.Audit, record.Adjust} {
		if err := c.need(right, record.TheCluster); err != nil {
			return nil, err
		}
	}
	if req.Before.IsZero() || req.Before.After(c.config.Now().Add(time.Minute)) {
		return nil, invalid("trimming needs a time in the past, before which to delete")
	}
	return func(ctx context.Context, w io.Writer) error {
		entries, err := c.config.Audit.Trim(ctx, c.who.Name, req.Before, req.Force)
		if errors.Is(err, audit.ErrDamaged) {
			return refuse(http.StatusConflict, "%v\nhint: see \"weir audit verify\", keep an export, and pass --force", err)
		} else if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(api.AuditTrimmed{Entries: entries})
	}, nil
}

func (c *caller) auditKey(context.Context, string) (api.AuditKey, error) {
	if err := c.need(record.Audit, record.TheCluster); err != nil {
		return api.AuditKey{}, err
	}
	return api.AuditKey{PEM: string(c.config.Keys.PublicKeys())}, nil
}
