package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/registry/format"
)

// version is one of a subject's, without its text.
type version struct {
	schemaRef
	Deleted bool `json:"deleted"`
	// Time is when it was registered, in milliseconds, or 0 if that is not known.
	Time int64 `json:"time"`
}

func versionOf(in registry.Access, v registry.Version) version {
	return version{schemaRef{v.ID, v.Type, in.Full(v.Subject), v.Number}, v.Deleted, v.Time}
}

// listSubjects lists the latest version of each.
func listSubjects(r *http.Request, v Viewer) (any, error) {
	all, err := v.Schemas().All(r.Context(), registry.Listing{Prefix: registry.AnyContext, Show: registry.Live, LatestOnly: true})
	if err != nil {
		return nil, err
	}
	latest := make([]version, len(all))
	for i, l := range all {
		latest[i] = versionOf(l.In, l.Version)
	}
	return pageOf(r, latest, func(v version) string { return v.Subject }), nil
}

type subjectDetails struct {
	// Versions includes those that are deleted, since records still name them.
	Versions []version `json:"versions"`
	// Compatibility is empty if the viewer may not read it.
	Compatibility registry.Level `json:"compatibility"`
	Shown         *schemaText    `json:"shown"`
	Against       *schemaText    `json:"against,omitempty"`
}

type schemaText struct {
	version
	Text       string               `json:"text"`
	References []registry.Reference `json:"references"`
	Metadata   *registry.Metadata   `json:"metadata,omitempty"`
	RuleSet    *registry.RuleSet    `json:"ruleSet,omitempty"`
}

// describeSubject shows a version, by default the latest, and the one that it is to be compared against.
func describeSubject(r *http.Request, v Viewer) (any, error) {
	ctx, query := r.Context(), r.URL.Query()
	name := query.Get("name")
	in, subject := v.Schemas().Holding(name)
	versions, err := in.Versions(ctx, subject, registry.LiveAndDeleted)
	if err != nil && registry.CodeOf(err) == registry.CodeForbidden {
		v.ReportSchemaDenial(name)
	}
	if err != nil {
		return nil, about(err, "subject", name)
	}
	if len(versions) == 0 {
		return nil, fail(http.StatusNotFound, "The subject %q has no versions.", name)
	}

	var details subjectDetails
	latest := versions[len(versions)-1]
	for _, each := range versions {
		details.Versions = append(details.Versions, versionOf(in, each))
		if !each.Deleted {
			latest = each
		}
	}
	if config, err := in.Config(ctx, subject, true); err == nil {
		details.Compatibility = config.Level
	}
	details.Shown, err = textOf(ctx, in, versions, cmp.Or(query.Get("version"), strconv.Itoa(int(latest.Number))))
	if err == nil && query.Has("against") {
		details.Against, err = textOf(ctx, in, versions, query.Get("against"))
	}
	return details, err
}

func textOf(ctx context.Context, in registry.Access, versions []registry.Version, number string) (*schemaText, error) {
	i := slices.IndexFunc(versions, func(v registry.Version) bool { return strconv.Itoa(int(v.Number)) == number })
	if i < 0 {
		return nil, fail(http.StatusNotFound, "The subject %q has no version %.40s.", in.Full(versions[0].Subject), number)
	}
	v := versions[i]
	text, err := in.Text(ctx, v, format.Canonical)
	shown := &schemaText{versionOf(in, v), text, []registry.Reference{}, v.Metadata, v.RuleSet}
	for _, ref := range v.References {
		if v.Context != registry.DefaultContext && ref.Subject != "" && ref.Subject[0] != ':' {
			ref.Subject = v.Context + ref.Subject
		}
		ref.Subject = in.Full(ref.Subject)
		shown.References = append(shown.References, ref)
	}
	return shown, err
}
