package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/nativewire"
)

// Newest returns the last entries that match, newest first. With beforeID, it returns those that
// come before that entry, which must be of the last millisecond that matches. It blocks.
//
// The trail can be read only forwards. So this reads the last minute, and while it has too
// few entries, a much longer span before that. A busy trail is thus not read from its start.
func (t *Trail) Newest(ctx context.Context, match nativewire.ReadAudit, within *tenant.Tenant, beforeID string, most int) (newest []nativewire.AuditEntry, _ error) {
	now := time.Now()
	oldest := max(match.SinceMs, now.Add(-time.Duration(t.options.Config.Retention)).UnixMilli())
	end := min(cmp.Or(match.UntilMs, now.UnixMilli()), now.UnixMilli())
	for span := time.Minute.Milliseconds(); len(newest) < most && end > oldest; span *= 16 {
		match.SinceMs = max(end-span, oldest)
		entries, err := t.lastOf(ctx, match, within, beforeID, most-len(newest))
		if err != nil {
			return nil, err
		}
		slices.Reverse(entries)
		newest = append(newest, entries...)
		end, match.UntilMs = match.SinceMs, match.SinceMs
	}
	return newest, nil
}

// lastOf reads all the entries that match, as far as the one with that id, and keeps the last few.
func (t *Trail) lastOf(ctx context.Context, match nativewire.ReadAudit, within *tenant.Tenant, beforeID string, most int) (last []nativewire.AuditEntry, _ error) {
	for {
		page, err := t.Read(ctx, &match, within)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(page.Entries, func(e nativewire.AuditEntry) bool { return e.ID == beforeID }); i >= 0 {
			page.Entries, page.More = page.Entries[:i], false
		}
		last = append(last, page.Entries...)
		last = last[max(len(last)-most, 0):]
		if !page.More {
			return last, nil
		}
		match.Cursor = page.Cursor
	}
}
