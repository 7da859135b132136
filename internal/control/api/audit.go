package api

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/audit"
	"github.com/weirproxy/weir/internal/record/plural"
)

// ExportAudit asks for the audit log from a time on, or with the zero time for all of it.
type ExportAudit struct {
	Since time.Time `json:"since,omitzero"`
}

// TrimAudit deletes the audit log's oldest entries.
type TrimAudit struct {
	Before time.Time `json:"before"`
	// Force trims a log that does not verify.
	Force bool `json:"force,omitempty"`
}

// AuditTrimmed says how many entries were deleted.
type AuditTrimmed struct {
	Entries uint64 `json:"entries"`
}

// AuditKey is every version of the public key that signs the audit log.
type AuditKey struct {
	PEM string `json:"pem"`
}

// SearchAudit returns one page of the audit log.
func (c *Client) SearchAudit(ctx context.Context, q audit.Query) (audit.Page, error) {
	return call[audit.Page](ctx, c, http.MethodPost, "audit/search", q)
}

// CollectAudit joins pages until it has limit entries, or there are no more.
func (c *Client) CollectAudit(ctx context.Context, q audit.Query, limit int) (audit.Page, error) {
	all := audit.Page{Entries: []audit.Entry{}}
	for {
		q.Limit = min(limit-len(all.Entries), audit.MaxPage)
		page, err := c.SearchAudit(ctx, q)
		all = audit.Page{Entries: append(all.Entries, page.Entries...), Next: page.Next, Unreadable: all.Unreadable + page.Unreadable}
		if q.After = page.Next; err != nil || page.Next == "" || len(all.Entries) >= limit {
			return all, err
		}
	}
}

// VerifyAudit has the gateway check the whole topic.
func (c *Client) VerifyAudit(ctx context.Context) (audit.Report, error) {
	return call[audit.Report](ctx, c, http.MethodPost, "audit/verify", struct{}{})
}

// TrimAudit deletes old entries, in a way that verifies.
func (c *Client) TrimAudit(ctx context.Context, req TrimAudit) (AuditTrimmed, error) {
	return call[AuditTrimmed](ctx, c, http.MethodPost, "audit/trim", req)
}

// AuditKey returns the key with which to verify an export.
func (c *Client) AuditKey(ctx context.Context) (AuditKey, error) {
	return call[AuditKey](ctx, c, http.MethodGet, "audit/key", nil)
}

// ExportAudit copies the audit log to w as JSON Lines, and counts them. It fails unless
// they end as an export does.
func (c *Client) ExportAudit(ctx context.Context, req ExportAudit, w io.Writer) (lines int, err error) {
	body, err := c.send(ctx, http.MethodPost, "audit/export", req)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	in, out := bufio.NewScanner(body), bufio.NewWriter(w)
	in.Buffer(nil, maxResponseBytes)
	var last []byte
	for ; in.Scan(); lines++ {
		last = append(append(last[:0], in.Bytes()...), '\n')
		if _, err := out.Write(last); err != nil {
			return lines, err
		}
	}
	if err = in.Err(); err == nil && !audit.IsLastLine(last) {
		err = errors.New("its last line is missing")
	}
	if err != nil {
		return lines, fmt.Errorf("the export broke off after %s: %w\nhint: the gateway's log says why", plural.Of(lines, "line"), err)
	}
	return lines, out.Flush()
}
