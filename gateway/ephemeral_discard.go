package gateway

import (
	"context"
	"slices"
)

// maxDiscarded bounds the services that wait for a reader to come back.
const maxDiscarded = 32

// discarded is a service that a reset has replaced. It has no data, and lasts only until
// the readers that it has spared have been told to start over, or have left.
type discarded struct {
	stopWaiting context.CancelFunc
	closed      chan struct{}
}

// discard takes the current service from its clients, and closes it in the background.
func (e *ephemeral) discard() {
	old := e.current
	old.muted.Store(true)
	old.backend.Discarded.Store(true)
	old.role.engine.Load().Discard()
	old.transport.Dismiss()
	e.files.Erase()
	e.server.ClearFaults()
	e.current, e.files = nil, nil

	e.discarded = slices.DeleteFunc(e.discarded, discarded.isClosed)
	if len(e.discarded) == maxDiscarded {
		e.discarded[0].close()
		e.discarded = slices.Delete(e.discarded, 0, 1)
	}
	ctx, stopWaiting := context.WithCancel(context.Background())
	closed := make(chan struct{})
	e.discarded = append(e.discarded, discarded{stopWaiting, closed})
	go func() {
		defer close(closed)
		defer stopWaiting()
		defer context.AfterFunc(ctx, old.transport.Abort)()
		old.transport.AwaitConnections()
		_ = old.close() // It cannot save anything, and need not.
	}()
}

func (d discarded) isClosed() bool {
	select {
	case <-d.closed:
		return true
	default:
		return false
	}
}

func (d discarded) close() {
	d.stopWaiting()
	<-d.closed
}

func (e *ephemeral) closeDiscarded() {
	for _, d := range e.discarded {
		d.close()
	}
	e.discarded = nil
}
