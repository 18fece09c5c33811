package rollback

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/gateway/internal/session"
	"github.com/sluice/sluice/registry"
	"github.com/sluice/sluice/store/disk"
)

// Finish completes the engine's Rollback, if it has one, before anyone is served.
// files is the engine's directory, and options says how to open its state. Finish
// returns sentences for the operator. If it is cut short, it can be called again.
func Finish(ctx context.Context, e *embedded.Engine, files disk.FS, options state.Options) (findings []string, err error) {
	j := &job{ctx: ctx, files: files, options: options}
	if e.CutLastCommit() {
		if err := j.checkCut(e); err != nil {
			return nil, err
		}
	}
	r := e.Rollback()
	if r == nil {
		return nil, nil
	}
	if r.FromBucket {
		j.report("the last server on the bucket did not hand over: unless it had bucket.wait, what it had not shipped is lost, so repeat any change " +
			"to users, passwords, rights, quotas and schemas from its last seconds, above all a denial or a deletion")
	} else if r.Restored {
		j.report("the data was restored: users, passwords, rights, quotas and schemas are those of the moment that was copied, so repeat any later change, above all a denial or a deletion")
	}
	if r.MayHaveLost(state.Topic) {
		err = j.recoverState()
	}
	if err == nil && (r.WentBack() || r.MayHaveLost(state.Topic)) {
		err = j.withState(j.mendState)
	}
	// The base protocol's producers get new ids, so that their epochs are not used again.
	if err == nil && (r.WentBack() || slices.Contains(r.DamagedTopics, engine.ProducersName)) {
		err = j.deleteTopic(engine.ProducersName)
	}
	if err == nil {
		err = e.FinishRollback(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("finish the restore or the repair: %w", err)
	}
	return j.findings, nil
}

type job struct {
	ctx      context.Context
	files    disk.FS
	options  state.Options
	findings []string
}

func (j *job) report(format string, args ...any) {
	j.findings = append(j.findings, fmt.Sprintf(format, args...))
}

func (j *job) withState(use func(*state.Store) error) error {
	s, err := state.Open(j.ctx, j.options)
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s)
}

// mendState ends the console's sessions, since a logout may be among what was lost.
func (j *job) mendState(s *state.Store) error {
	if err := session.DeleteAll(j.ctx, s); err != nil {
		return err
	}
	return j.mendSchemas(s)
}

func (j *job) mendSchemas(s *state.Store) error {
	schemas, err := registry.Open(s, math.MaxInt64)
	if err != nil {
		return err
	}
	lost, err := schemas.Mend(j.ctx)
	for _, loss := range lost {
		j.report("lost: %s", loss)
	}
	if err != nil {
		return err
	}
	j.report("new schemas get ids far from any that clients may have seen")
	return schemas.SkipIDs(j.ctx)
}

func (j *job) deleteTopic(name string) error {
	own := j.options.Engine.Open(engine.Peer{Own: true})
	defer own.Close()
	// A disk that refuses this should fail the start at once, so it is not retried.
	result, err := engine.Call(j.ctx, own, "", &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{name}})
	if err != nil {
		return err
	}
	answer := result.Response.(*kmsg.DeleteTopicsResponse).Topics[0]
	if err := engine.Explained(answer.ErrorCode, answer.ErrorMessage); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	return nil
}
