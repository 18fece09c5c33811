// Package fault is what the server and its tools agree on about faults on request.
//
// Kafka has no requests for faults. Like tenants, they are managed as configs of a resource
// type that Kafka does not use, so they need no other port or login than the clients have.
package fault

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Fault says which requests to hit, how often, and with what. It needs one effect,
// and a delay may come before any other.
type Fault struct {
	// ID is given when the fault is added.
	ID string `json:"id"`

	// A request must match each of these that is set. Request is a name
	// in either protocol, such as "Produce" or "Publish".
	Request  string `json:"request,omitempty"`
	Topic    string `json:"topic,omitempty"`
	Group    string `json:"group,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	User     string `json:"user,omitempty"`

	// Times ends the fault after that many hits. At 0 it lasts until it is cleared.
	Times int `json:"times,omitempty"`
	// Probability is the chance that a matching request is hit. At 0 all are.
	// The same Seed gives the same sequence of hits and misses.
	Probability float64 `json:"probability,omitempty"`
	Seed        int64   `json:"seed,omitempty"`

	// Error is the name or number of a Kafka error, which is answered in place of the work.
	Error string `json:"error,omitempty"`
	// Delay holds the request back before it runs.
	Delay time.Duration `json:"delay,omitempty"`
	// Disconnect closes the connection in place of the work, and LoseReply after it.
	Disconnect bool `json:"disconnect,omitempty"`
	LoseReply  bool `json:"lose_reply,omitempty"`
	// Throttle tells the client to wait, as a quota does.
	Throttle time.Duration `json:"throttle,omitempty"`
	// Rebalance makes a group rebalance at a member's next heartbeat.
	Rebalance bool `json:"rebalance,omitempty"`

	// Hits counts the requests that have been hit. The server sets it.
	Hits int `json:"hits"`
	// Tenant is set by the server on a fault that a tenant's member has added.
	Tenant string `json:"tenant,omitempty"`
}

// Spent reports whether the fault has had all of its hits.
func (f Fault) Spent() bool { return f.Times > 0 && f.Hits >= f.Times }

// Matches says in words which requests the fault is for.
func (f Fault) Matches() string {
	words := []string{cmp.Or(f.Request, "any request")}
	for _, field := range [][2]string{{"topic", f.Topic}, {"group", f.Group}, {"client id", f.ClientID}, {"user", f.User}, {"tenant", f.Tenant}} {
		if field[1] != "" {
			words = append(words, field[0]+" "+field[1])
		}
	}
	if f.Probability > 0 {
		words = append(words, fmt.Sprintf("probability %v with seed %d", f.Probability, f.Seed))
	}
	return strings.Join(words, ", ")
}

// Effects lists in words what a hit does, in order.
func (f Fault) Effects() (words []string) {
	add := func(has bool, word string) {
		if has {
			words = append(words, word)
		}
	}
	add(f.Delay != 0, "delay "+f.Delay.String())
	add(f.Error != "", "error "+f.Error)
	add(f.Disconnect, "disconnect")
	add(f.LoseReply, "lose reply")
	add(f.Throttle != 0, "throttle "+f.Throttle.String())
	add(f.Rebalance, "rebalance")
	return words
}

// Effect is Effects as one text.
func (f Fault) Effect() string { return strings.Join(f.Effects(), ", then ") }

// fields is a Fault without its methods.
type fields Fault

// MarshalJSON writes durations as people do, such as "250ms".
func (f Fault) MarshalJSON() ([]byte, error) {
	inWords := func(d time.Duration) string {
		if d == 0 {
			return ""
		}
		return d.String()
	}
	return json.Marshal(struct {
		fields
		Delay    string `json:"delay,omitempty"`
		Throttle string `json:"throttle,omitempty"`
	}{fields(f), inWords(f.Delay), inWords(f.Throttle)})
}

// UnmarshalJSON refuses an unknown key, and a 0 that would be taken for "no limit".
// Either would otherwise give a fault that hits more than was meant.
func (f *Fault) UnmarshalJSON(data []byte) (err error) {
	var given struct {
		fields
		Times       *int     `json:"times"`
		Probability *float64 `json:"probability"`
		Error       any      `json:"error"`
		Delay       any      `json:"delay"`
		Throttle    any      `json:"throttle"`
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&given); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.TrimPrefix(mismatch.Field, "fields."), "a fault"), mismatch.Value)
		}
		return err
	}
	*f = Fault(given.fields)
	if given.Times != nil {
		f.Times = *given.Times
	}
	if given.Probability != nil {
		f.Probability = *given.Probability
	}
	if given.Times != nil && f.Times == 0 || given.Probability != nil && f.Probability == 0 {
		return ErrNeverHits
	}
	if given.Error != nil {
		f.Error = fmt.Sprint(given.Error)
	}
	if f.Delay, err = duration("delay", given.Delay); err != nil {
		return err
	}
	f.Throttle, err = duration("throttle", given.Throttle)
	return err
}

// ErrNeverHits refuses a number of times or a probability that is given as 0.
var ErrNeverHits = errors.New("with 0 times or a probability of 0, a fault would never hit; leave them out to hit every request")

func duration(key string, value any) (time.Duration, error) {
	if value == nil {
		return 0, nil
	}
	text := fmt.Sprint(value)
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf(`%s is %.50s, and must be a duration such as "250ms" or "2s"`, key, strconv.Quote(text))
	}
	return d, nil
}
