package schema

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/payload"
)

// A Misfit is a path or a mask that does not suit one version of a schema.
type Misfit = payload.Misfit

// Try holds each path and mask of spec against each version of the schema of a stream's
// values, or keys. A registry's versions are those of the subject TOPIC-value or TOPIC-key.
// An error says that they could not be tried.
func (r *Resolver) Try(ctx context.Context, s *catalog.Stream, inKey bool, spec payload.Spec) ([]Misfit, error) {
	format, files, subject := s.Payload.Values(), s.Payload.Schema, s.Name+"-value"
	if inKey {
		format, files, subject = s.Payload.Keys(), s.Payload.KeySchema, s.Name+"-key"
	}
	switch {
	case files != nil:
		schema, err := r.compile(format, files)
		if err != nil {
			return nil, err
		}
		return markEverywhere(within(files.Files[0].Name, schema.Try(spec)), 1), nil
	case format == catalog.JSON, format == catalog.XML, format == catalog.Text, format == catalog.JSONSchema && !r.HasRegistry():
		return nil, nil
	case !r.HasRegistry():
		return nil, errNoRegistry
	}
	misfits, err := r.trySubject(ctx, subject, format, spec)
	if err != nil {
		return nil, fmt.Errorf("cannot try the versions of %q: %w", subject, err)
	}
	return misfits, nil
}

func (r *Resolver) trySubject(ctx context.Context, subject string, format catalog.Format, spec payload.Spec) (misfits []Misfit, err error) {
	var versions []int
	listing, cancel := context.WithTimeout(ctx, r.client.Timeout)
	defer cancel()
	// A deleted version may still have records.
	if err := r.client.get(listing, "/subjects/"+url.PathEscape(subject)+"/versions?deleted=true", &versions); err != nil {
		return nil, err
	}
	slices.Sort(versions)
	if older := len(versions) - maxVersions; older > 0 {
		misfits = append(misfits, Misfit{Schema: subject, Path: "every path", Problem: fmt.Sprintf("was not tried against the %d oldest versions", older)})
		versions = versions[older:]
	}
	for _, version := range versions {
		name := fmt.Sprintf("%s version %d", subject, version)
		switch schema, err := r.version(ctx, subject, version, format); {
		case errors.Is(err, ErrUnusable):
			misfits = append(misfits, Misfit{Schema: name, Path: "every path", Problem: "is out of reach: " + err.Error(), Withholds: format != catalog.JSONSchema})
		case err != nil:
			return nil, err
		default:
			misfits = append(misfits, within(name, schema.Try(spec))...)
		}
	}
	return markEverywhere(misfits, len(versions)), nil
}

func markEverywhere(misfits []Misfit, versions int) []Misfit {
	lacking := map[string]int{}
	for _, m := range misfits {
		if m.Absent {
			lacking[m.Path]++
		}
	}
	for i, m := range misfits {
		misfits[i].Everywhere = m.Absent && lacking[m.Path] == versions
	}
	return misfits
}

func (r *Resolver) version(ctx context.Context, subject string, version int, format catalog.Format) (*payload.Schema, error) {
	ctx, cancel := context.WithTimeout(ctx, r.client.Timeout)
	defer cancel()
	switch s, err := r.client.source(ctx, versionPath(subject, version)); {
	case err != nil:
		return nil, err
	case s.Format != format:
		return nil, fmt.Errorf("%w: it is %s, and the stream holds %s", ErrUnusable, s.Format, format)
	case format != catalog.JSONSchema:
		return s.compile()
	default:
		schema, err := payload.ParseJSONSchema(s.Files[0].Text)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnusable, err)
		}
		return schema, nil
	}
}

func within(schema string, misfits []Misfit) []Misfit {
	for i := range misfits {
		misfits[i].Schema = schema
	}
	return misfits
}
