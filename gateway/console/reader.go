package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/console/internal/pager"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/registry"
)

// Reader is what the pages of records and schemas need of a Viewer.
type Reader interface {
	// WithEngine runs use with a client that has the user's rights.
	WithEngine(use func(*engine.Client) error) error
	// MaxDecompressedBytes is the limit for one batch.
	MaxDecompressedBytes() int
	// Schemas returns the registry as the user may use it.
	Schemas() registry.Access
	// ReportSchemaDenial tells the audit trail that the user was refused a subject.
	ReportSchemaDenial(subject string)
	// Bill returns where a request's costs go. Its answer is charged for in any case.
	Bill(*http.Request) quota.Bill
	Address(*http.Request) Address
}

// Address is how the viewer would connect a client.
type Address struct {
	Address string `json:"address"`
	TLS     bool   `json:"tls"`
	// User is empty while logins are off.
	User string `json:"user"`
}

// reading is one request's view of a topic, or of the partition that the request names.
type reading struct {
	pager.Topic
	name   string
	query  url.Values
	admin  *kadm.Client
	client *engine.Client
	bill   quota.Bill
	fields *fieldReader

	// uncommitted includes the records of open and aborted transactions.
	uncommitted bool
	held        []held
}

// held is the offsets at a partition's end that wait for an open transaction, which begins at From.
type held struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	Offsets   int64 `json:"offsets"`
	end       int64
}

// withTopic opens the request's topic for answer.
func withTopic(answer func(context.Context, *reading) (any, error)) handler {
	return func(r *http.Request, v Viewer) (body any, err error) {
		query, err := queryOf(r)
		if err != nil {
			return nil, err
		}
		ctx, name := r.Context(), query.Get("topic")
		err = v.WithAdmin(ctx, func(admin *kadm.Client) error {
			return v.WithEngine(func(client *engine.Client) error {
				t := &reading{name: name, query: query, admin: admin, client: client, bill: v.Bill(r), fields: newFieldReader(v.Schemas(), name)}
				t.MaxBatchBytes = v.MaxDecompressedBytes()
				if err := t.open(ctx); err != nil {
					return err
				}
				body, err = answer(ctx, t)
				return cmp.Or(ctx.Err(), t.refusal(), err)
			})
		})
		return body, err
	}
}

func (t *reading) open(ctx context.Context) error {
	only, isOne, err := t.number("partition")
	if err != nil {
		return err
	}
	id, offsets, err := lookUpTopic(ctx, t.admin, t.name)
	if err != nil {
		return err
	}
	if count := int64(len(offsets.Partitions)); isOne && only >= count {
		return fail(http.StatusNotFound, "The topic %q has no partition %d. Its last is partition %d.", t.name, only, count-1)
	}
	t.ID, t.Fetch, t.uncommitted = id, t.fetch, t.query.Get("uncommitted") != ""
	for i, p := range offsets.Partitions {
		if !isOne || int64(i) == only {
			t.Partitions = append(t.Partitions, &pager.Partition{Index: int32(i), Start: p.Start, End: p.End, Gaps: p.Gaps, Err: p.Err})
		}
	}
	if !t.uncommitted {
		t.stopAtOpenTransactions(ctx)
	}
	return nil
}

func (t *reading) stopAtOpenTransactions(ctx context.Context) {
	listed, err := t.admin.ListCommittedOffsets(ctx, t.name)
	stable := t.cursorOf(listed, err)
	for _, p := range t.Partitions {
		if end := max(stable[p.Index], p.Start); p.Err == nil && end < p.End {
			t.held = append(t.held, held{p.Index, end, p.Between(end, p.End), p.End})
			p.End = end
		}
	}
}

// cursorOf fails the partitions whose offsets were not listed.
func (t *reading) cursorOf(listed kadm.ListedOffsets, err error) pager.Cursor {
	c := pager.Cursor{}
	for _, p := range t.Partitions {
		found, ok := listed.Lookup(t.name, p.Index)
		if !ok {
			found.Err = cmp.Or(err, engine.ErrUnanswered)
		}
		p.Err = cmp.Or(p.Err, found.Err)
		c[p.Index] = found.Offset
	}
	return c
}

// atTime returns the place before each partition's first record from a time on.
func (t *reading) atTime(ctx context.Context, milli int64) pager.Cursor {
	return t.cursorOf(t.admin.ListOffsetsAfterMilli(ctx, milli, t.name))
}

// refusal returns a partition's failure that is really the whole topic's.
func (t *reading) refusal() error {
	for _, p := range t.Partitions {
		if errors.Is(p.Err, kerr.TopicAuthorizationFailed) {
			return fail(http.StatusForbidden, "You may not read the records of the topic %q.", t.name)
		}
	}
	return nil
}

// number reads a parameter that may be left out.
func (t *reading) number(name string) (n int64, isGiven bool, err error) {
	text := t.query.Get(name)
	if text == "" {
		return 0, false, nil
	}
	n, err = strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, false, fail(http.StatusBadRequest, "The %s must be a whole number from 0 up, and %.40q is not.", name, text)
	}
	return n, true, nil
}

var errRecreated = fail(http.StatusNotFound, "This place was in an earlier topic of the same name, which has been deleted.")

func (t *reading) cursor(text string) (pager.Cursor, error) {
	c, err := t.Parse(text)
	switch {
	case errors.Is(err, pager.ErrOtherTopic):
		return nil, errRecreated
	case err != nil:
		return nil, fail(http.StatusBadRequest, "This link is damaged: it names no place in the topic.")
	}
	return c, nil
}
