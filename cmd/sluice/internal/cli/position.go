package cli

import (
	"strconv"
	"strings"
	"time"
)

const positionHelp = "first, end, an offset, a time such as 2026-01-31T12:00:00Z, or an age such as 15m"

// position is a place in a partition, as a person gives it. One field is set.
type position struct {
	first, end bool
	offset     *int64
	time       time.Time
}

func parsePosition(typed string) (position, error) {
	word := strings.ToLower(typed)
	if offset, err := strconv.ParseUint(word, 10, 63); err == nil {
		return position{offset: new(int64(offset))}, nil
	}
	if age, err := time.ParseDuration(word); err == nil && age >= 0 {
		return position{time: time.Now().Add(-age)}, nil
	}
	if at, err := time.Parse(time.RFC3339, strings.ToUpper(word)); err == nil && at.Unix() >= 0 {
		return position{time: at}, nil
	}
	switch word {
	case "first", "earliest":
		return position{first: true}, nil
	case "end", "latest":
		return position{end: true}, nil
	}
	return position{}, usagef("%q is not a position; give %s", typed, positionHelp)
}
