package api

import "github.com/twmb/franz-go/pkg/kmsg"

// Refusal is an error code, with a message for the replies that carry one. The
// zero value refuses nothing.
type Refusal struct {
	Code    int16
	Message *string
}

// Refuse returns the reply to a request that is refused as a whole. The code is
// where Kafka puts it: at the top, or on each thing that the request names.
func (r *Row) Refuse(req kmsg.Request, why Refusal) kmsg.Response {
	resp := EmptyReply(req)
	r.refuse(r, req, resp, why)
	return resp
}

// EmptyReply returns a reply of the request's kind and version, with Kafka's defaults.
func EmptyReply(req kmsg.Request) kmsg.Response {
	resp := kmsg.ResponseForKey(req.Key())
	resp.SetVersion(req.GetVersion())
	return resp
}

// Judge decides about one part of a request, by the name that the part has.
type Judge func(Name) Refusal

// Split is a request from which the refused parts have been taken.
type Split struct {
	// Rest is a shallow copy of the request without them.
	Rest kmsg.Request
	// Kept and Refused count the parts.
	Kept, Refused int
	// AddRefusals completes a reply to Rest, or an empty one.
	AddRefusals func(kmsg.Response)
}

// HasParts reports whether the API's replies have an entry for each thing that was
// named, so that those can be refused one by one.
func (r *Row) HasParts() bool { return r.parts.split != nil }

// Split asks judge about each part of a request, which it leaves unchanged. The
// API must have parts.
func (r *Row) Split(req kmsg.Request, judge Judge) Split { return r.parts.split(req, judge) }

type refuser func(row *Row, req kmsg.Request, resp kmsg.Response, why Refusal)

// eachPart is the refuser of a request whose reply has no code of its own.
func eachPart(row *Row, req kmsg.Request, resp kmsg.Response, why Refusal) {
	row.Split(req, func(Name) Refusal { return why }).AddRefusals(resp)
}

// writes returns a refuser that leaves everything to write.
func writes[Req kmsg.Request, Resp kmsg.Response](write func(Req, Resp, Refusal)) refuser {
	return func(_ *Row, req kmsg.Request, resp kmsg.Response, why Refusal) { write(req.(Req), resp.(Resp), why) }
}

// atTop returns a refuser for a reply that needs nothing from its request.
func atTop[Resp kmsg.Response](write func(Resp, Refusal)) refuser {
	return func(_ *Row, _ kmsg.Request, resp kmsg.Response, why Refusal) { write(resp.(Resp), why) }
}

// andEachPart returns a refuser that also refuses each part.
func (first refuser) andEachPart() refuser {
	return func(row *Row, req kmsg.Request, resp kmsg.Response, why Refusal) {
		first(row, req, resp, why)
		eachPart(row, req, resp, why)
	}
}

// inVersions returns a refuser that is first in a range of versions, both ends
// included, and otherwise refuses each part.
func (first refuser) inVersions(oldest, newest int16) refuser {
	return func(row *Row, req kmsg.Request, resp kmsg.Response, why Refusal) {
		if version := req.GetVersion(); oldest <= version && version <= newest {
			first(row, req, resp, why)
		} else {
			eachPart(row, req, resp, why)
		}
	}
}

func mapped[T, R any](items []T, convert func(T) R) []R {
	converted := make([]R, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
