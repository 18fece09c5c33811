package typed

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MomentHelp and PositionHelp say what may be typed.
const (
	MomentHelp   = "a date such as 2026-01-31, a time such as 2026-01-31T12:00:00Z, or an age such as 15m or 1d"
	PositionHelp = "first, end, an offset, -N or +N records, " + MomentHelp
)

// momentLayouts cover RFC 3339, and times as the console, the log, date and PostgreSQL print them.
// Each that has seconds also takes a fraction of one.
var momentLayouts = []string{
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04Z07:00",
	"2006-01-02 15:04:05Z07", "2006-01-02 15:04 Z07:00", "2006-01-02 15:04 Z0700",
	"2006-01-02 15:04:05", "2006-01-02 15:04", "2006-01-02Z07:00", "2006-01-02",
}

// Moment reads a date, a time or an age. A date is the start of its day. Without a
// zone, it is in now's.
func Moment(text string, now time.Time) (at time.Time, ok bool) {
	text = strings.TrimSpace(text)
	if age, err := Duration(strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "-")); err == nil {
		return now.Add(-age), true
	}
	text = strings.NewReplacer(" utc", "Z", "z", "Z", "t", " ").Replace(strings.ToLower(text))
	for _, layout := range momentLayouts {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, at.Year() >= 1970
		}
	}
	return at, false
}

// Kind is a way to name a place in a partition.
type Kind int

// The kinds. What Back and Forward count from is for their user to say.
const (
	First Kind = iota + 1
	End
	Offset
	Back
	Forward
	Time
)

// Position is a place in a partition. The zero Position is none.
type Position struct {
	Kind Kind
	// N is the offset, or the number of records to go Back or Forward. It is not negative.
	N int64
	// At is for Time, and not before 1970.
	At time.Time
}

// ParsePosition reads what PositionHelp describes.
func ParsePosition(text string, now time.Time) (Position, error) {
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case "first", "earliest", "start", "beginning", "oldest":
		return Position{Kind: First}, nil
	case "end", "latest", "now":
		return Position{Kind: End}, nil
	}
	for sign, kind := range map[string]Kind{"": Offset, "-": Back, "+": Forward} {
		digits, signed := strings.CutPrefix(text, sign)
		n, err := strconv.ParseUint(digits, 10, 63)
		if signed && err == nil {
			return Position{Kind: kind, N: int64(n)}, nil
		}
	}
	if at, ok := Moment(text, now); ok {
		return Position{Kind: Time, At: time.UnixMilli(max(at.UnixMilli(), 0))}, nil
	}
	return Position{}, fmt.Errorf("%q is not a position; give %s", text, PositionHelp)
}
