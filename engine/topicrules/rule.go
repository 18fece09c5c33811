package topicrules

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	topics "github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/internal/tenancy"
)

// rule is the values that one property of a topic may have: a range, or else some choices.
// A property is the count of partitions, the replication factor or a config.
type rule struct {
	property string
	// low and high are "" where the range is open.
	low, high string
	choices   []string
}

func parseRule(property, text string) (r rule, err error) {
	r.property = property
	low, high, isRange := strings.Cut(text, "..")
	if !isRange {
		for choice := range strings.SplitSeq(text, "|") {
			normal, err := normalize(property, choice)
			if err != nil {
				return r, fmt.Errorf("%w; a rule is MIN..MAX, or values with | between them", err)
			}
			r.choices = append(r.choices, normal)
		}
		return r, nil
	}
	if r.low, err = r.parseEnd(low); err != nil {
		return r, err
	}
	if r.high, err = r.parseEnd(high); err != nil {
		return r, err
	}
	switch {
	case r.low == "" && r.high == "":
		return r, fmt.Errorf("a range needs at least one end")
	case r.low != "" && r.high != "" && r.size(r.low) > r.size(r.high):
		return r, fmt.Errorf("the range %s is empty", text)
	}
	return r, nil
}

func (r rule) parseEnd(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	normal, err := normalize(r.property, text)
	if err == nil && math.IsNaN(r.size(normal)) {
		return "", fmt.Errorf("%s is not a number, so give its values with | between them", r.property)
	}
	return normal, err
}

// normalize spells a property's value in one way, or says why it cannot have that value.
func normalize(property, value string) (string, error) {
	value = strings.TrimSpace(value)
	if isConfig(property) {
		normal, err := topics.Topics.Normalize(property, value)
		// The order of a list does not matter.
		items := topics.SplitList(normal)
		slices.Sort(items)
		return strings.Join(slices.Compact(items), ","), err
	}
	bits := 32
	if property == tenancy.Replication {
		bits = 16
	}
	count, err := strconv.ParseInt(value, 10, bits)
	if err != nil || count < 1 {
		return "", fmt.Errorf("%q is not a count of 1 or more", value)
	}
	return strconv.FormatInt(count, 10), nil
}

func isConfig(property string) bool {
	return property != tenancy.Partitions && property != tenancy.Replication
}

// size returns a value's place in a range, or NaN if it is no number. A negative
// retention keeps records for ever, so it lies above every other.
func (r rule) size(value string) float64 {
	number, err := strconv.ParseFloat(value, 64)
	switch {
	case err != nil:
		return math.NaN()
	case number < 0 && (r.property == "retention.ms" || r.property == "retention.bytes"):
		return math.Inf(1)
	}
	return number
}

func (r rule) allows(value string) bool {
	normal, err := normalize(r.property, value)
	if err != nil {
		return false
	}
	if r.choices != nil {
		return slices.Contains(r.choices, normal)
	}
	size := r.size(normal)
	return (r.low == "" || size >= r.size(r.low)) && (r.high == "" || size <= r.size(r.high))
}

// nearest returns what stands in for a value that the rule does not allow.
func (r rule) nearest(value string) string {
	switch {
	case r.choices != nil:
		return r.choices[0]
	case r.low == "" || r.high != "" && r.size(value) > r.size(r.high):
		return r.high
	}
	return r.low
}

func (r rule) String() string {
	switch {
	case r.choices != nil:
		return strings.Join(r.choices, " or ")
	case r.low == "":
		return "at most " + r.high
	case r.high == "":
		return "at least " + r.low
	}
	return "from " + r.low + " to " + r.high
}
