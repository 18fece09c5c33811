package bounds

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/engine/topicrules"
	"github.com/sluice/sluice/gateway/internal/refusal"
	"github.com/sluice/sluice/gateway/quota"
	"github.com/sluice/sluice/internal/tenancy"
)

// maxSettingBytes bounds one setting's value.
const maxSettingBytes = 1000

// settings is what package tenancy's keys say.
type settings struct {
	// maxima is by the things in tenancy.Limited. A maximum may be 0.
	maxima map[string]int64
	rates  quota.TenantRates
	rules  topicrules.Rules
}

// CheckTenant says what is wrong with a tenant's settings, or returns nil.
func CheckTenant(stored map[string]string) error {
	_, err := parse(stored)
	return err
}

func checkUser(stored map[string]string) error {
	s, err := parse(stored)
	if err == nil && !s.rates.IsZero() {
		return refusal.New(kerr.InvalidConfig, "a user's rates are set with `sluice quota set`")
	}
	return err
}

// parse returns all that it could read, even with an error. A setting that a newer
// gateway has stored is no reason to drop the others.
func parse(stored map[string]string) (s settings, first error) {
	s.maxima = map[string]int64{}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		if err := s.set(key, strings.TrimSpace(stored[key])); err != nil && first == nil {
			first = refusal.New(kerr.InvalidConfig, "%.100s: %v", key, err)
		}
	}
	if err := s.rules.CheckDefaults(); err != nil && first == nil {
		first = refusal.New(kerr.InvalidConfig, "%v", err)
	}
	return s, first
}

func (s *settings) set(key, value string) error {
	if len(value) > maxSettingBytes {
		return refusal.Invalid("the value is longer than %d bytes", maxSettingBytes)
	}
	if thing, ok := strings.CutPrefix(key, tenancy.Max); ok && slices.Contains(tenancy.Limited, thing) {
		maximum, err := strconv.ParseInt(value, 10, 64)
		if err != nil || maximum < 0 {
			return refusal.Invalid("%q is not a whole number of 0 or more", value)
		}
		s.maxima[thing] = maximum
		return nil
	}
	if name, ok := strings.CutPrefix(key, tenancy.Quota); ok {
		rate, err := strconv.ParseFloat(value, 64)
		if err != nil {
			return refusal.Invalid("%q is not a number", value)
		}
		return s.rates.Set(name, rate)
	}
	if known, err := s.rules.Set(key, value); known {
		return err
	}
	return refusal.Invalid("there is no such setting")
}
