package group

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api"
)

// code is the wire form of an error that may be nil.
func code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}

// problem is an error for the APIs that carry a message beside the code.
type problem struct {
	err     *kerr.Error
	message string
}

func (p *problem) Error() string { return p.message }
func (p *problem) Unwrap() error { return p.err }

func problemf(err *kerr.Error, format string, args ...any) *problem {
	return &problem{err, fmt.Sprintf(format, args...)}
}

// refusal returns the response that refuses all of req, and tells nothing else.
func refusal(req kmsg.Request, err *kerr.Error) kmsg.Response {
	return api.For(req).Refuse(req, api.Refusal{Code: err.Code})
}
