package api

import "github.com/twmb/franz-go/pkg/kmsg"

// parts describes a request that lists things, and a reply with an entry for each.
type parts struct {
	inRequest, inReply walk
	split              func(kmsg.Request, Judge) Split
}

// namedList finds a list in a message, and the name in each of its items.
type namedList[Message, Item any] struct {
	items func(*Message) *[]Item
	name  func(*Item) Name
}

func listAt[Message, Item any](items func(*Message) *[]Item, name func(*Item) Name) namedList[Message, Item] {
	return namedList[Message, Item]{items, name}
}

func (l namedList[Message, Item]) walk(message any, visit Visitor) {
	items := *l.items(message.(*Message))
	for i := range items {
		visit(l.name(&items[i]))
	}
}

// order is where Kafka puts a reply's refused entries.
type order bool

const refusedFirst, refusedLast order = true, false

// partsOf describes the usual case: one list in the request, and one in the reply.
func partsOf[Req, Resp, Item, Entry any](asked namedList[Req, Item], answered namedList[Resp, Entry], place order, refuse func(*Item, Refusal) Entry) parts {
	p := splitBy(func(rest *Req, s *sieve) func(*Resp) {
		refused := sift(s, asked.items(rest), asked.name, refuse)
		return func(resp *Resp) {
			entries := answered.items(resp)
			if place == refusedFirst && len(refused) > 0 {
				*entries = append(refused, *entries...)
			} else {
				*entries = append(*entries, refused...)
			}
		}
	})
	p.inRequest, p.inReply = asked.walk, answered.walk
	return p
}

// splitBy describes any other case, whose row visits the names itself. takeOut
// sifts a shallow copy of the request, and returns what adds the refusals to a reply.
func splitBy[Req, Resp any](takeOut func(rest *Req, s *sieve) func(*Resp)) parts {
	return parts{split: func(req kmsg.Request, judge Judge) Split {
		rest := *any(req).(*Req)
		s := sieve{judge: judge}
		add := takeOut(&rest, &s)
		return Split{
			Rest: any(&rest).(kmsg.Request), Kept: s.kept, Refused: s.refused,
			AddRefusals: func(resp kmsg.Response) { add(any(resp).(*Resp)) },
		}
	}}
}

// sieve is a judge, and the count of what it has decided.
type sieve struct {
	judge         Judge
	kept, refused int
}

// sift replaces a list by its items that pass, and returns the entries for the
// others. It does not write to the old list. A list that loses items is never
// nil, which many requests take to mean "all".
func sift[Item, Entry any](s *sieve, list *[]Item, name func(*Item) Name, refuse func(*Item, Refusal) Entry) (refused []Entry) {
	items := *list
	for i := range items {
		why := s.judge(name(&items[i]))
		switch {
		case why.Code != 0:
			if len(refused) == 0 {
				*list = items[:i:i]
			}
			refused = append(refused, refuse(&items[i], why))
		case len(refused) > 0:
			*list = append(*list, items[i])
		}
	}
	s.kept += len(*list)
	s.refused += len(refused)
	return refused
}
