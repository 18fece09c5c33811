package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/internal/typed"
)

// noSetting is the value of a flag that removes its setting.
const noSetting = "none"

const limitsHelp = `Settings that are not given stay as they are, and the value "none" removes one.
A rule or a default is for partitions, replication.factor or any topic config.`

var limitUsage = map[string]string{
	tenancy.Partitions:  "most partitions in all topics, a `count`",
	tenancy.StoredBytes: "most bytes in all topics, a `size` such as 100GiB",
	tenancy.Connections: "most Kafka and native connections, a `count`",
	tenancy.GroupCount:  "most consumer groups, a `count`",
	tenancy.Schemas:     "most schema versions, a `count`",
}

func limitFlag(thing string) string { return strings.ReplaceAll(tenancy.Max+thing, ".", "-") }

// limitFlags are the flags that set the limits and topic rules of a tenant or a user.
type limitFlags struct {
	command                 *cobra.Command
	maxima                  map[string]*string
	names                   string
	rules, defaults, quotas []string
}

func (f *limitFlags) addTo(cmd *cobra.Command) {
	f.command, f.maxima = cmd, map[string]*string{}
	cmd.Long = cmd.Short + ".\n\n" + limitsHelp
	for _, thing := range tenancy.Limited {
		f.maxima[thing] = cmd.Flags().String(limitFlag(thing), "", limitUsage[thing])
	}
	cmd.Flags().StringVar(&f.names, "topic-names", "", "regular `expression` that a new topic's whole name must match")
	cmd.Flags().StringArrayVar(&f.rules, "topic-rule", nil, "what topics may have, as `NAME=MIN..MAX` with either end optional, or NAME='A|B' (repeatable)")
	cmd.Flags().StringArrayVar(&f.defaults, "topic-default", nil, "what topics get if they do not say, as `NAME=VALUE` (repeatable)")
}

// addQuotas adds the flag that only a tenant has.
func (f *limitFlags) addQuotas() {
	f.command.Flags().StringArrayVar(&f.quotas, "quota", nil, "rate that all its users share, as `KEY=RATE` with the keys of \"sluice quota set\" (repeatable)")
}

// settings returns what the flags change. A setting that is to be removed is nil.
func (f *limitFlags) settings() (map[string]*string, error) {
	typed := map[string]*string{}
	for thing, value := range f.maxima {
		if f.command.Flags().Changed(limitFlag(thing)) {
			typed[tenancy.Max+thing] = value
		}
	}
	if f.command.Flags().Changed("topic-names") {
		typed[tenancy.TopicNames] = &f.names
	}
	for prefix, args := range map[string][]string{tenancy.TopicRule: f.rules, tenancy.TopicDefault: f.defaults, tenancy.Quota: f.quotas} {
		byName, err := pairs(args)
		if err != nil {
			return nil, err
		}
		for name, value := range byName {
			typed[prefix+strings.ToLower(strings.TrimSpace(name))] = value
		}
	}
	settings := map[string]*string{}
	for _, key := range slices.Sorted(maps.Keys(typed)) {
		value, err := settingValue(key, strings.TrimSpace(*typed[key]))
		if err != nil {
			return nil, err
		}
		settings[key] = value
	}
	return settings, nil
}

// settingValue turns sizes and times into numbers. The server judges the rest.
func settingValue(key, typed string) (*string, error) {
	switch {
	case strings.EqualFold(typed, noSetting):
		return nil, nil
	case typed == "":
		return nil, usagef("%s has no value; to remove it, give %q", key, noSetting)
	case key == tenancy.Max+tenancy.StoredBytes || strings.HasPrefix(key, tenancy.Quota):
		amount, err := parseAmount(key, typed)
		return new(strconv.FormatFloat(amount, 'f', -1, 64)), err
	}
	for _, prefix := range []string{tenancy.TopicRule, tenancy.TopicDefault} {
		if config, ok := strings.CutPrefix(key, prefix); ok {
			return ruleValue(config, typed)
		}
	}
	return &typed, nil
}

// ruleValue takes the units off each end of a range, or off each choice.
func ruleValue(config, text string) (*string, error) {
	separator := "|"
	if strings.Contains(text, "..") {
		separator = ".."
	}
	parts := strings.Split(text, separator)
	for i, part := range parts {
		var err error
		if strings.TrimSpace(part) != "" {
			parts[i], err = typed.Config(config, part)
		}
		if err != nil {
			return nil, Usage(err)
		}
	}
	return new(strings.Join(parts, separator)), nil
}

// parseAmount reads a number, or a size with its unit.
func parseAmount(key, text string) (float64, error) {
	if value, err := strconv.ParseFloat(text, 64); err == nil {
		return value, nil
	}
	size, err := typed.Size(text)
	if err != nil {
		return 0, usagef("%s: %q is neither a number nor a size such as 10MiB", key, text)
	}
	return float64(size), nil
}

// gauge is how much of a thing is used, and how much may be. Either is nil if there is none to show.
type gauge struct {
	Used  *int64 `json:"used"`
	Max   *int64 `json:"max"`
	bytes bool
}

func gaugeOf(r resource, thing string) gauge {
	number := func(config string) *int64 {
		if n, err := strconv.ParseInt(r.configs[config], 10, 64); err == nil {
			return &n
		}
		return nil
	}
	return gauge{number(tenancy.Use + thing), number(tenancy.Max + thing), thing == tenancy.StoredBytes}
}

// String is USED, or USED/MAX.
func (g gauge) String() string {
	show := func(n *int64) string {
		switch {
		case n == nil:
			return "?"
		case g.bytes:
			return byteCount(*n).String()
		}
		return strconv.FormatInt(*n, 10)
	}
	if g.Max == nil {
		return show(g.Used)
	}
	return show(g.Used) + "/" + show(g.Max)
}

// writeLimits writes a row for each thing that can be limited, and one for each other setting.
func writeLimits(w io.Writer, r resource) {
	for _, thing := range tenancy.Limited {
		title := strings.ToUpper(thing[:1]) + strings.ReplaceAll(thing[1:], ".", " ")
		fmt.Fprintf(w, "%s\t%v\n", title, gaugeOf(r, thing))
	}
	for _, name := range slices.Sorted(maps.Keys(r.settings)) {
		if !strings.HasPrefix(name, tenancy.Max) {
			fmt.Fprintf(w, "%s\t%s\n", printable(name), printable(r.settings[name]))
		}
	}
}
