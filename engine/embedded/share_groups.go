package embedded

// A share group has two halves: its members in the group coordinator, and its
// deliveries in the share package. This file keeps them in step.

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/embedded/settings"
	"github.com/sluice/sluice/engine/embedded/share"
	"github.com/sluice/sluice/internal/limit"
	"github.com/sluice/sluice/store"
)

// openShares follows the group coordinator.
func (e *Engine) openShares(wentBack bool) (err error) {
	e.deadLetterWarnings.Interval = deadLetterWarningInterval
	e.shares, err = share.Open(share.Options{
		Ledger: coordinatorView{e},
		Log: func(p share.Place) (*store.Log, error) {
			_, l, err := e.catalog.partition(true, p.Topic, "", p.Partition)
			return l, err
		},
		Group:    func(name string) (limit.Holder, bool) { return e.groups.Holder(name), e.groups.IsShareGroup(name) },
		Settings: e.shareSettings, Start: e.shareStart, Bury: e.writeDeadLetters,
		MaxBytes: e.opts.ShareMemory, ReadOnly: e.opts.Inspect, Logger: e.opts.Logger,
	})
	if err != nil || !wentBack {
		return err
	}
	if err := e.shares.AfterRollback(); err != nil {
		return fmt.Errorf("move the share groups after a restore or a repair: %w", err)
	}
	return nil
}

func (e *Engine) shareSettings(group string) settings.Share {
	return e.configs.ofBroker().Share(e.configs.ofGroup(group))
}

// shareStart returns the offset of a log's first record of at most that age.
func (e *Engine) shareStart(l *store.Log, age time.Duration) (int64, error) {
	bounds, err := l.Bounds()
	switch {
	case err != nil || age == 0:
		return bounds.End, err
	case age == settings.Earliest:
		return bounds.Start, nil
	}
	found, err := l.FindTime(max(time.Now().Add(-age).UnixMilli(), 0))
	if found == store.NotFound {
		return bounds.End, err
	}
	return found.Offset, err
}

// shareGroupHeartbeat also gives the group a state in each partition that it assigns, for its offsets to list.
func (c *call) shareGroupHeartbeat() (kmsg.Response, error) {
	req := c.Body.(*kmsg.ShareGroupHeartbeatRequest)
	c.shareAdminMu.RLock()
	defer c.shareAdminMu.RUnlock()
	resp, err := c.groupRequest()
	if heartbeat, ok := resp.(*kmsg.ShareGroupHeartbeatResponse); ok && heartbeat.Assignment != nil {
		for _, t := range heartbeat.Assignment.TopicPartitions {
			for _, partition := range t.Partitions {
				// The member's fetch meets any failure again, and reports it.
				_, _ = c.enterPartition(req.GroupID, share.Place{Topic: t.TopicID, Partition: partition})
			}
		}
	}
	return resp, err
}

// enterPartition returns a group's state in a partition, which it makes if need be.
func (e *Engine) enterPartition(group string, place share.Place) (*share.Partition, error) {
	t := e.catalog.identified(place.Topic)
	if t == nil {
		return nil, kerr.UnknownTopicID
	}
	return e.shares.FindOrAdd(share.Key{Group: group, Place: place}, int32(len(t.Logs)))
}

// deleteGroups removes the deliveries of share groups once their deletion is durable.
func (c *call) deleteGroups() (kmsg.Response, error) {
	req := c.Body.(*kmsg.DeleteGroupsRequest)
	if !slices.ContainsFunc(req.Groups, c.groups.IsShareGroup) {
		return c.groupRequest()
	}
	c.shareAdminMu.Lock()
	defer c.shareAdminMu.Unlock()
	c.ctx = context.WithoutCancel(c.ctx)
	resp, err := c.groupRequest()
	var gone []*share.Partition
	for _, name := range distinct(req.Groups) {
		if !c.groups.IsShareGroup(name) {
			gone = append(gone, c.shares.Partitions(name)...)
		}
	}
	c.dropShares(gone)
	return resp, err
}

// dropShares removes the states of a deleted group or topic.
func (e *Engine) dropShares(gone []*share.Partition) {
	if err := e.shares.Delete(gone); err != nil {
		e.opts.Logger.Warn("the offsets of share groups could not be removed with their group or topic, and will be at the next start", "error", err)
	}
}

// eachShareLag is EachLag for share groups.
func (e *Engine) eachShareLag(visit func(group, topic string, lag int64)) {
	for _, group := range e.shares.Groups() {
		for id, partitions := range byTopicID(e.shares.Partitions(group), topicOfState) {
			var lag int64
			for _, p := range partitions {
				progress, _ := p.Progress() // An offline partition counts for nothing.
				lag += max(progress.Lag, 0)
			}
			if t := e.catalog.identified(id); t != nil {
				visit(group, t.Name, lag)
			}
		}
	}
}

func topicOfState(p *share.Partition) [16]byte { return p.Place().Topic }
