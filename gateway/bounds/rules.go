package bounds

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/topicrules"
	"github.com/sluice/sluice/gateway/internal/refusal"
)

// CheckName refuses a topic's short name.
func (b *Bounds) CheckName(short string) error { return b.refuse(b.rules.CheckName(short)) }

// CheckValue refuses a value for a property of a topic.
func (b *Bounds) CheckValue(property, value string) error {
	return b.refuse(b.rules.CheckValue(property, value))
}

func (b *Bounds) refuse(breach *topicrules.Breach) error {
	if breach == nil {
		return nil
	}
	return refusal.New(kerr.PolicyViolation, "%s, by a rule of %v (%s)", breach.What, b.Owner, breach.Key)
}
