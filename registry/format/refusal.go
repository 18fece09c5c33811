package format

import (
	"errors"
	"strings"
)

// refusal is a reason, and one step of the way to the place to which it applies.
type refusal struct {
	step  string
	inner error
}

// Under puts a step, with its separator, before the path of a reason. The steps
// are joined only when the reason is shown, since most reasons never are.
func Under(step string, reason error) error {
	if reason == nil {
		return nil
	}
	return &refusal{step, reason}
}

func (r *refusal) Unwrap() error { return r.inner }

func (r *refusal) Error() string {
	var path strings.Builder
	var reason error
	for step, ok := r, true; ok; step, ok = errors.AsType[*refusal](reason) {
		path.WriteString(step.step)
		reason = step.inner
	}
	return strings.TrimPrefix(path.String(), ".") + ": " + reason.Error()
}
