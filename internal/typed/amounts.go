// Package typed reads values as people type them: spans of time, sizes, Kafka's
// configs of either kind, moments, and positions in a partition.
package typed

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	"y": 365 * day, "year": 365 * day, "years": 365 * day,
}

var term = regexp.MustCompile(`^(\d*\.?\d+)\s*(\pL+)\s*`)

// Duration reads a span such as 90s, 1.5h, 1d12h or "7 days". A year has 365 days.
func Duration(text string) (time.Duration, error) {
	var total time.Duration
	for rest := strings.TrimSpace(text); ; {
		match := term.FindStringSubmatch(rest)
		if match == nil || units[strings.ToLower(match[2])] == 0 {
			return 0, fmt.Errorf("%q is not a span of time such as 500ms, 15m, 12h or 7d", text)
		}
		if match[2] == "M" {
			return 0, fmt.Errorf("%q may mean minutes or months; write minutes as m, and months in days, such as 30d", text)
		}
		count, _ := strconv.ParseFloat(match[1], 64) // Too many digits give an infinity.
		span := math.Round(count * float64(units[strings.ToLower(match[2])]))
		if span >= float64(math.MaxInt64-total) {
			return 0, fmt.Errorf("%q is too long; the most is 292 years", text)
		}
		total += time.Duration(span)
		rest = rest[len(match[0]):]
		if rest == "" {
			return total, nil
		}
	}
}

// misleadingSize finds what the library would read as another size than was meant. It
// drops commas, so 1,5GiB is 15GiB, and fractions of a byte, so 500.000 is 500.
var misleadingSize = regexp.MustCompile(`,|\.[\d\sbB]*$`)

// Size reads a number of bytes such as 1048576, 1GiB or 1.5MB.
func Size(text string) (int64, error) {
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || size > math.MaxInt64 || misleadingSize.MatchString(text) {
		return 0, fmt.Errorf("%q is not a size such as 1048576, 512MiB or 1GB", text)
	}
	return int64(size), nil
}

// Config returns a config's value as Kafka takes it. A name that ends in .ms may have
// a span of time, one that ends in .bytes a size, and a retention may be "forever".
// Whole numbers and the values of all other configs stay as they are.
func Config(name, value string) (string, error) {
	isTime, isSize := strings.HasSuffix(name, ".ms"), strings.HasSuffix(name, ".bytes")
	if !isTime && !isSize {
		return value, nil
	}
	value = strings.TrimSpace(value)
	if _, err := strconv.ParseInt(value, 10, 64); err == nil {
		return value, nil
	}
	if meansNoLimit(name, value) {
		return "-1", nil
	}
	parse := Size
	if isTime {
		parse = milliseconds
	}
	number, err := parse(value)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return strconv.FormatInt(number, 10), nil
}

func meansNoLimit(name, value string) bool {
	switch strings.ToLower(value) {
	case "forever", "infinite", "unlimited":
		return name == "retention.ms" || name == "retention.bytes"
	}
	return false
}

func milliseconds(text string) (int64, error) {
	span, err := Duration(text)
	span = span.Round(time.Microsecond) // Large fractions are not exact to the nanosecond.
	if err == nil && span%time.Millisecond != 0 {
		err = fmt.Errorf("%q is not a whole number of milliseconds", text)
	}
	return span.Milliseconds(), err
}
