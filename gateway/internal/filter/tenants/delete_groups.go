package tenants

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
)

// deleteGroups leaves a group that still had members for the next round.
func (m *manager) deleteGroups(ctx context.Context, admin *kadm.Client, groups []string) error {
	if len(groups) == 0 {
		return nil
	}
	results, err := admin.DeleteGroups(ctx, groups...)
	if err != nil {
		return fmt.Errorf("delete the groups: %w", err)
	}
	for name, result := range results {
		err := result.Err
		if errors.Is(err, kerr.NonEmptyGroup) {
			err = m.removeMembers(ctx, name)
		}
		if lasting(err) {
			return fmt.Errorf("delete the group %.300q: %w", name, err)
		}
	}
	return nil
}

// removeMembers spares the wait for the sessions of clients whose connections have
// been closed. LeaveGroup removes the members of both kinds of consumer group.
func (m *manager) removeMembers(ctx context.Context, group string) error {
	client := m.client()
	defer client.Close()
	leave := &kmsg.LeaveGroupRequest{Version: 3, Group: group}
	classic, err := engine.Ask(ctx, client, &kmsg.DescribeGroupsRequest{Version: 4, Groups: []string{group}}, anyReply[*kmsg.DescribeGroupsResponse])
	if err != nil {
		return err
	}
	for _, g := range classic.Groups {
		for _, member := range g.Members {
			leave.Members = append(leave.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID, InstanceID: member.InstanceID})
		}
	}
	if len(leave.Members) == 0 && m.Engine.Versions().Serves(kmsg.ConsumerGroupDescribe, 0) {
		newer, err := engine.Ask(ctx, client, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}, anyReply[*kmsg.ConsumerGroupDescribeResponse])
		if err != nil {
			return err
		}
		for _, g := range newer.Groups {
			for _, member := range g.Members {
				leave.Members = append(leave.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID, InstanceID: member.InstanceID})
			}
		}
	}
	if len(leave.Members) == 0 && m.Engine.Versions().Serves(kmsg.ShareGroupDescribe, 1) {
		return removeShareMembers(ctx, client, group)
	}
	_, err = engine.Ask(ctx, client, leave, anyReply[*kmsg.LeaveGroupResponse])
	return err
}

// removeShareMembers leaves in each member's name, since no request removes another.
func removeShareMembers(ctx context.Context, client *engine.Client, group string) error {
	described, err := engine.Ask(ctx, client, &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{group}}, anyReply[*kmsg.ShareGroupDescribeResponse])
	if err != nil {
		return err
	}
	for _, g := range described.Groups {
		for _, member := range g.Members {
			leave := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: group, MemberID: member.MemberID, MemberEpoch: -1}
			if _, err := engine.Ask(ctx, client, leave, anyReply[*kmsg.ShareGroupHeartbeatResponse]); err != nil {
				return err
			}
		}
	}
	return nil
}

// anyReply is for the requests whose failure shows in the next listing.
func anyReply[R kmsg.Response](R) error { return nil }

func (m *manager) resetGroupConfigs(ctx context.Context, groups []string) error {
	if len(groups) == 0 {
		return nil
	}
	client := m.client()
	defer client.Close()
	req := &kmsg.AlterConfigsRequest{Version: 1}
	for _, name := range groups {
		req.Resources = append(req.Resources, kmsg.AlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: name})
	}
	_, err := engine.Ask(ctx, client, req, anyReply[*kmsg.AlterConfigsResponse])
	return err
}

// abortTransactions ends the open ones by fencing their producers. Kafka's protocol
// cannot delete a transactional id, so the ids stay until they expire.
func (m *manager) abortTransactions(ctx context.Context, admin *kadm.Client, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	described, err := admin.DescribeTransactions(ctx, ids...)
	if err != nil {
		return fmt.Errorf("describe the transactions: %w", err)
	}
	client := m.client()
	defer client.Close()
	for id, txn := range described {
		if txn.State != "Ongoing" {
			continue
		}
		req := &kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: txn.TimeoutMillis, ProducerID: -1, ProducerEpoch: -1}
		_, err := engine.Ask(ctx, client, req, func(resp *kmsg.InitProducerIDResponse) error { return kerr.ErrorForCode(resp.ErrorCode) })
		if err != nil {
			return fmt.Errorf("abort the transaction %.300q: %w", id, err)
		}
	}
	return nil
}
