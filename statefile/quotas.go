package statefile

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/typed"
)

var quotaKeys = []string{
	"producer_byte_rate", "consumer_byte_rate", "request_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate",
}

// The parts of an entity.
const (
	userPart = iota
	clientPart
	ipPart
	groupPart
	fallbackPart
	partCount
)

// entityParts has each part's type in Kafka's requests, and the file's keys for a name and for the default.
var entityParts = [partCount]struct{ kafka, named, byDefault string }{
	{"user", "user", "default_user"}, {"client-id", "client_id", "default_client_id"}, {"ip", "ip", "default_ip"},
	{"consumer-group", "group", ""}, {"default", "", "default"},
}

// entity is whom quotas are for. A part that is present without a name is its type's default.
type entity [partCount]struct {
	present bool
	name    string
}

// String writes the entity as "sluice quota" does.
func (e entity) String() string {
	var parts []string
	for i, part := range e {
		if part.name != "" {
			parts = append(parts, entityParts[i].kafka+"="+part.name)
		} else if part.present {
			parts = append(parts, entityParts[i].kafka)
		}
	}
	return strings.Join(parts, ",")
}

func (e entity) compare(other entity) int {
	return cmp.Or(cmp.Compare(e.String(), other.String()), cmp.Compare(e[userPart].name, other[userPart].name))
}

type quota struct {
	line  int
	rates settings
}

func readQuota(t *table) {
	prefix := t.prefix()
	var e entity
	for i, keys := range entityParts {
		if keys.named != "" {
			e[i].name = t.text(keys.named)
		}
		byDefault := keys.byDefault != "" && t.flag(keys.byDefault)
		if byDefault && e[i].name != "" {
			t.fail(keys.byDefault, "give %s or %s, and not both", keys.named, keys.byDefault)
		}
		if e[i].name != "" && (i == userPart || i == groupPart) {
			e[i].name = t.fullName(prefix, e[i].name)
		}
		e[i].present = byDefault || e[i].name != ""
	}
	if address, err := netip.ParseAddr(e[ipPart].name); err == nil {
		e[ipPart].name = address.Unmap().WithZone("").String() // As the server will describe it.
	}
	read := &quota{t.line(), readRates(t)}
	switch other := t.file.quotas[e]; {
	case e == entity{}:
		t.addf(read.line, "a quota needs a user, a client_id, an ip, a group or one of the defaults")
	case prefix != "" && e[userPart].name+e[groupPart].name == "":
		t.fail("tenant", "in a tenant, a quota must name a user or a group; the rates of the whole tenant are among its limits")
	case other != nil:
		t.addf(read.line, "the quotas of %q are on line %d already", e, other.line)
	}
	t.file.quotas[e] = read
}

func readRates(t *table) settings {
	rates := settings{}
	for _, key := range quotaKeys {
		if t.value(key) == nil {
			continue
		}
		rate, err := settingText(key, t.values[key])
		if err == nil {
			rate, err = rateValue(key, rate)
		}
		if err != nil {
			t.fail(key, "%w", err)
		}
		rates[key] = setting{rate, t.lineOf(key)}
	}
	return rates
}

// rateValue takes a number, or a size for a rate of bytes.
func rateValue(key, value string) (string, error) {
	rate, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err != nil && strings.HasSuffix(key, "byte_rate") {
		size, sizeErr := typed.Size(value)
		rate, err = float64(size), sizeErr
	}
	if err != nil || !(rate > 0) || math.IsInf(rate, 0) {
		return "", fmt.Errorf("%s is %.100q, and must be a number above 0 or, for bytes, a size such as \"10MiB\"", key, value)
	}
	return formatRate(rate), nil
}

func formatRate(rate float64) string { return strconv.FormatFloat(rate, 'f', -1, 64) }

func (s *snapshot) loadQuotas(ctx context.Context) error {
	resp, err := kmsg.NewPtrDescribeClientQuotasRequest().RequestWith(ctx, s.Kafka)
	if err != nil {
		return err
	}
	for _, found := range resp.Entries {
		var e entity
		for i := range e {
			at := slices.IndexFunc(found.Entity, func(part kmsg.DescribeClientQuotasResponseEntryEntity) bool { return part.Type == entityParts[i].kafka })
			e[i].present = at >= 0
			if at >= 0 && found.Entity[at].Name != nil {
				e[i].name = *found.Entity[at].Name
			}
		}
		s.quotas[e] = &quota{rates: settings{}}
		for _, v := range found.Values {
			s.quotas[e].rates[v.Key] = setting{value: formatRate(v.Value)}
		}
	}
	return refusalOf(resp.ErrorCode, resp.ErrorMessage)
}
