package faults

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/gateway/internal/filter"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/gateway/tenant"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/kafkawire"
)

const (
	maxDelay     = time.Hour
	maxNameBytes = 255
)

// rule is a fault that has been checked and added.
type rule struct {
	// Fault has the names as its author knows them. Its Hits stay 0.
	fault.Fault
	// number counts from 1, in the order of adding.
	number int
	// home is its author's tenant, outside which it hits nobody.
	home *tenant.Tenant
	// request is nil for a fault that hits any.
	request *requestKind
	// topic and group are full names.
	topic, group string
	code         int16
	// cleared is closed when the fault is, which ends its delays.
	cleared chan struct{}
	logging rate.Sometimes

	mu     sync.Mutex
	hits   int
	random *rand.Rand
}

// newRule refuses a fault that could not do what it says.
func newRule(f fault.Fault, home *tenant.Tenant) (r *rule, err error) {
	if err := checkValues(f); err != nil {
		return nil, err
	}
	f.Hits, f.Tenant, f.User = 0, home.Name(), strings.TrimPrefix(f.User, "User:")
	if f.LoseReply {
		f.Request = cmp.Or(f.Request, kmsg.Produce.Name())
	}
	if f.Rebalance && f.Probability == 0 {
		f.Times = cmp.Or(f.Times, 1) // Otherwise the group would never settle.
	}
	r = &rule{
		Fault: f, home: home, cleared: make(chan struct{}),
		logging: rate.Sometimes{First: 10, Interval: 10 * time.Second},
		random:  rand.New(rand.NewPCG(uint64(f.Seed), 0)),
	}
	if f.Topic != "" {
		r.topic = home.Full(f.Topic)
	}
	if f.Group != "" {
		r.group = home.Full(f.Group)
	}
	if f.Error != "" {
		if r.code, r.Error, err = findError(f.Error); err != nil {
			return nil, err
		}
	}
	if f.Request == "" {
		return r, nil
	}
	if r.request, err = findRequest(f.Request); err != nil {
		return nil, err
	}
	r.Request = r.request.name
	if why := r.whyNever(r.request.key); why != "" {
		return nil, refusal.Invalid("%s %s", r.Request, why)
	}
	return r, nil
}

func checkValues(f fault.Fault) error {
	withoutDelay := f
	withoutDelay.Delay = 0
	switch {
	case max(len(f.ID), len(f.Request), len(f.Topic), len(f.Group), len(f.ClientID), len(f.User), len(f.Error)) > maxNameBytes:
		return refusal.Invalid("a name in a fault has at most %d bytes", maxNameBytes)
	case len(f.Effects()) == 0:
		return refusal.Invalid("a fault needs an effect: an error, a delay, a disconnect, a lost reply, a throttle or a rebalance")
	case len(withoutDelay.Effects()) > 1:
		return refusal.Invalid("a fault has one effect beside a delay, and this one has: %s", strings.Join(withoutDelay.Effects(), ", "))
	case f.Times < 0:
		return refusal.Invalid("times is %d, and must be at least 1", f.Times)
	case !(f.Probability >= 0 && f.Probability <= 1):
		return refusal.Invalid("the probability is %v, and must be above 0 and at most 1", f.Probability)
	case f.Seed != 0 && f.Probability == 0:
		return refusal.Invalid("a seed needs a probability")
	case f.Delay < 0 || f.Delay > maxDelay:
		return refusal.Invalid("the delay is %v, and must be above 0 and at most %v", f.Delay, maxDelay)
	case f.Throttle != 0 && (f.Throttle < time.Millisecond || f.Throttle > quota.MaxWait):
		return refusal.Invalid("the throttle is %v, and must be from 1ms to %v", f.Throttle, quota.MaxWait)
	case f.Rebalance && f.Topic != "":
		return refusal.Invalid("a rebalance is matched by its group, and not by a topic")
	case f.ClientID == fault.ManagerID:
		return refusal.Invalid("the client id %s manages faults, and is never hit", fault.ManagerID)
	}
	if err := kafkawire.CheckTopicName(f.Topic); err != nil && f.Topic != "" {
		return refusal.Invalid("%v", err)
	}
	return nil
}

// whyNever ends the sentence that says why no request of an API can be hit, or is "".
func (r *rule) whyNever(key kmsg.Key) string {
	switch {
	case r.Topic != "" && !slices.Contains(namingTopics, key):
		return "names no topic, so the fault would never hit"
	case r.Group != "" && !slices.Contains(namingGroups, key):
		return "names no group, so the fault would never hit; match its client id or user"
	case r.LoseReply && onlyReads(key):
		return "stores nothing, and a lost reply is for a write; use a disconnect"
	case r.Rebalance && !slices.Contains(heartbeats, key):
		return "cannot start a rebalance, which takes a heartbeat; leave the request out"
	}
	return ""
}

// concerns reports whether the rule may hit a request, going by all but the names in that.
func (r *rule) concerns(client *filter.Client, req *engine.Request) bool {
	switch key := kmsg.Key(req.Body.Key()); {
	case r.whyNever(key) != "":
	case r.home != nil && client.Tenant() != r.home:
	case r.ClientID != "" && req.ClientID != r.ClientID:
	case r.User != "" && !r.isUser(client.Principal()):
	case r.request != nil && !r.request.covers(key, client.Protocol == quota.Native, req.Native):
	default:
		return !r.describe().Spent()
	}
	return false
}

func (r *rule) isUser(who *filter.Principal) bool {
	short, ours := r.home.Short(who.Name)
	return ours && short == r.User
}

// take decides whether a request that matches is hit. It returns the hit's number, or 0.
func (r *rule) take() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isCleared() || r.Times > 0 && r.hits >= r.Times || r.Probability > 0 && r.random.Float64() >= r.Probability {
		return 0
	}
	r.hits++
	return r.hits
}

func (r *rule) isCleared() bool {
	select {
	case <-r.cleared:
		return true
	default:
		return false
	}
}

// describe returns the fault with its hits.
func (r *rule) describe() fault.Fault {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.Fault
	f.Hits = r.hits
	return f
}
