package control

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/catalog/calendar"
	"github.com/weirproxy/weir/internal/control/api"
)

// advertise gives stream its advertisement, once all of its other settings are made.
// One that would say the same as before is kept.
func (s *Service) advertise(ctx context.Context, stream *catalog.Stream, req api.AdvertisementSettings) (err error) {
	var next catalog.Advertisement
	sound := s.signed(stream)
	if sound {
		next = *stream.Advertisement
	}
	before := next.Statement(stream.Name, stream.ID)
	next.Owner, next.Schema, next.Tags = stream.Owner, schemaOf(stream), retag(next.Tags, req)
	if req.Description != nil {
		next.Description = strings.TrimSpace(*req.Description)
	}
	if req.Lifetime != "" {
		if next.Expires, err = endOfLife(req.Lifetime, s.now()); err != nil {
			return err
		}
	}
	if err := next.Check(); err != nil {
		return invalid("%v", err)
	}
	if sound && bytes.Equal(before, next.Statement(stream.Name, stream.ID)) {
		return nil
	}
	next.Issued = s.now()
	if next.Signature, err = s.config.Keys.Sign(ctx, catalog.AdvertisementDomain, next.Statement(stream.Name, stream.ID)); err != nil {
		return fmt.Errorf("cannot sign the advertisement of %q: %w", stream.Name, err)
	}
	stream.Advertisement = &next
	return nil
}

// schemaOf names the format of a stream's values, and pins its schema files.
func schemaOf(stream *catalog.Stream) string {
	if stream.View != nil {
		return "view of " + stream.View.On
	}
	format, schema := string(stream.Payload.Values()), stream.Payload.Schema
	if schema == nil {
		return format
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%d:%s", len(schema.Message), schema.Message)
	for _, f := range schema.Files {
		fmt.Fprintf(digest, "%d:%s%d:%s", len(f.Name), f.Name, len(f.Text), f.Text)
	}
	return fmt.Sprintf("%s sha256:%x", format, digest.Sum(nil))
}

func tagKey(tag string) string {
	key, _, _ := strings.Cut(tag, "=")
	return strings.ToLower(strings.TrimSpace(key))
}

func retag(old []string, req api.AdvertisementSettings) []string {
	tags := slices.DeleteFunc(slices.Clone(old), func(tag string) bool {
		return slices.ContainsFunc(slices.Concat(req.Tags, req.Untag), func(other string) bool { return tagKey(other) == tagKey(tag) })
	})
	for _, tag := range req.Tags {
		tags = append(tags, strings.TrimSpace(tag))
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func endOfLife(lifetime string, now time.Time) (time.Time, error) {
	if strings.EqualFold(lifetime, api.Forever) {
		return time.Time{}, nil
	}
	if end, err := time.Parse(time.RFC3339, lifetime); err == nil && end.After(time.Unix(0, 0)) {
		return end.UTC().Truncate(time.Second), nil
	}
	span, err := calendar.Span(lifetime)
	if err != nil || span < time.Second {
		return time.Time{}, invalid("%.40q is not a lifetime between a second and 100 years\nhint: write 30d, 12h, 2030-01-31T00:00:00Z or forever", lifetime)
	}
	return now.Add(span).Truncate(time.Second), nil
}

func (s *Service) signed(stream *catalog.Stream) bool {
	ad := stream.Advertisement
	return ad != nil && s.config.Keys.Verify(catalog.AdvertisementDomain, ad.Statement(stream.Name, stream.ID), ad.Signature) == nil
}

// advertised verifies the advertisement each time that it is shown.
func (s *Service) advertised(stream *catalog.Stream) (described api.Advertised) {
	if stream.View != nil {
		described.ViewOf = stream.View.On
	}
	ad := stream.Advertisement
	if ad == nil {
		return described
	}
	if !s.signed(stream) {
		described.Advertisement = &api.Advertisement{Status: api.Forged}
		return described
	}
	status := api.Verified
	switch {
	case !ad.Expires.IsZero() && !s.now().Before(ad.Expires):
		status = api.Expired
	case ad.Owner != stream.Owner || ad.Schema != schemaOf(stream):
		status = api.Outdated
	}
	described.Advertisement = &api.Advertisement{
		Status: status, Owner: ad.Owner, Description: ad.Description, Tags: ad.Tags, Schema: ad.Schema,
		Issued: ad.Issued, Expires: ad.Expires, Signature: ad.Signature,
	}
	return described
}
