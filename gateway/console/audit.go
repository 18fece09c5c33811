package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/typed"
	"github.com/sluice/sluice/nativewire"
)

// ErrNoTrail is what a Manager returns if there is no audit trail.
var ErrNoTrail = fail(http.StatusNotFound, "The audit trail is off on this server (audit.enabled).")

type auditPage struct {
	Entries []nativewire.AuditEntry `json:"entries"`
	// Older is the "before" of the next page, or "". It has the time and the id of this page's last entry.
	Older string `json:"older"`
}

// readAudit returns a page of the trail, newest first.
func readAudit(r *http.Request, v Viewer) (any, error) {
	query := r.URL.Query()
	match, err := auditConditions(query)
	if err != nil {
		return nil, err
	}
	at, id, hasPlace := strings.Cut(query.Get("before"), "-")
	if hasPlace {
		ms, err := strconv.ParseUint(at, 10, 62)
		if err != nil {
			return nil, fail(http.StatusBadRequest, "This link names no place in the audit trail.")
		}
		match.UntilMs = int64(ms) + 1
	}
	entries, err := v.Audit(r.Context(), match, id, pageRows+1)
	page := auditPage{Entries: append([]nativewire.AuditEntry{}, entries...)}
	if len(entries) > pageRows {
		last := entries[pageRows-1]
		page = auditPage{entries[:pageRows], fmt.Sprint(last.TimestampMs, "-", last.ID)}
	}
	return page, err
}

// auditConditions takes each name for the start of one.
func auditConditions(query url.Values) (nativewire.ReadAudit, error) {
	startsWith := func(name string) string { return strings.TrimSuffix(strings.TrimSpace(query.Get(name)), "*") + "*" }
	match := nativewire.ReadAudit{
		User: startsWith("user"), Action: strings.ToLower(startsWith("action")), Resource: startsWith("resource"),
		Tenant: strings.TrimSpace(query.Get("tenant")), Result: query.Get("result"),
	}
	for name, ms := range map[string]*int64{"since": &match.SinceMs, "until": &match.UntilMs} {
		text := strings.TrimSpace(query.Get(name))
		if text == "" {
			continue
		}
		at, ok := typed.Moment(text, time.Now().UTC())
		if !ok {
			return match, fail(http.StatusBadRequest, "%.100q is not a time. Give %s.", text, typed.MomentHelp)
		}
		*ms = max(at.UnixMilli(), 1)
	}
	return match, nil
}
