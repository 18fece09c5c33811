package group

import (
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

// refusal returns the response that refuses all of req, and tells nothing else.
func refusal(req kmsg.Request, err *kerr.Error) kmsg.Response {
	return api.For(req).Refuse(req, api.Refusal{Code: err.Code})
}
