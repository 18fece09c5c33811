package upstream

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// leaderPatience is how long a client's reply waits for a leader's. It is under the five
// seconds after which franz-go hangs up, which would release its records at every leader.
const leaderPatience = 4 * time.Second

// leaderSession is a member's share session with one broker. It has a connection to itself,
// since the broker ends the session, and releases its records, when that is closed.
type leaderSession struct {
	share  *shareSession
	broker *broker

	// turn is held for each exchange, and guards the three fields below it.
	turn chan struct{}
	conn *conn
	// epoch is that of the next request.
	epoch      int32
	partitions map[partitionKey]bool

	// answerDue is when the exchange under way should have ended, and nil if there is none.
	answerDue atomic.Pointer[time.Time]
	// mutedUntil, if set, is when the broker's last throttle ends.
	mutedUntil atomic.Pointer[time.Time]

	// The lock of the shareSession guards the rest. poll is the latest, unless a fetch has taken it.
	poll *sharePoll
	// pause is the time between polls that find nothing, and pollAt when the next is due.
	pause  time.Duration
	pollAt time.Time
}

// sender is whose request an exchange with a leader serves. It outlives that request.
type sender struct {
	user     *session
	clientID string
	version  int16
}

func (c *call) sender() sender { return sender{c.session, c.ClientID, c.Body.GetVersion()} }

// exchange lends job the connection, for wait and the usual time to answer. wanted
// can end only the wait for a turn: to cut job short would cost the member its records.
func (l *leaderSession) exchange(wanted context.Context, from sender, wait time.Duration, job func(context.Context) error) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-wanted.Done():
		return fmt.Errorf("%w: %w", ErrNoConnection, context.Cause(wanted))
	}
	if err := l.share.open.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrNoConnection, err)
	}
	l.answerDue.Store(new(time.Now().Add(wait)))
	defer l.answerDue.Store(nil)
	ctx, cancel := context.WithTimeout(l.share.working, wait+answerTimeout)
	defer cancel()
	if err := l.connect(ctx, from.user); err != nil {
		return err
	}
	err := l.conn.during(ctx, func() error {
		if l.conn.needsRenewal() { // Other connections are replaced, but this one must last.
			if err := l.conn.logIn(ctx, l.broker.address); err != nil {
				return fmt.Errorf("%w: %w", ErrNoConnection, err)
			}
		}
		return job(ctx)
	})
	if err != nil {
		l.disconnect()
		return fmt.Errorf("%s: %w", l.broker.address, err)
	}
	if l.conn.isMuted() {
		l.mutedUntil.Store(new(l.conn.mutedUntil))
	}
	return nil
}

func (l *leaderSession) connect(ctx context.Context, user *session) (err error) {
	if l.conn != nil && l.conn.isQuiet() {
		return nil
	}
	l.disconnect()
	l.conn, err = l.broker.take(ctx, user)
	return err
}

func (l *leaderSession) disconnect() {
	if l.conn != nil {
		l.conn.close()
	}
	l.conn = nil
	l.advance(kerr.ShareSessionNotFound.Code)
}

// close waits for the exchange under way, so that what it acquires is released too.
func (l *leaderSession) close() {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	l.disconnect()
}

// advance takes in the code at the top of a response. After any error the session is opened anew.
func (l *leaderSession) advance(code int16) {
	if code == 0 {
		l.epoch = nextEpoch(l.epoch)
	} else {
		l.epoch, l.partitions = openingEpoch, nil
	}
}

// giveUpAt returns when to stop waiting for a new exchange. A leader that has hung is waited for only once.
func (l *leaderSession) giveUpAt() time.Time {
	from := time.Now()
	if due := l.answerDue.Load(); due != nil && due.Before(from) {
		from = *due
	}
	return from.Add(leaderPatience)
}

// changeTo fills in req's part in the session, so that this then has just the partitions in wanted.
func (l *leaderSession) changeTo(wanted map[partitionKey]bool, req *kmsg.ShareFetchRequest) {
	req.GroupID, req.MemberID, req.ShareSessionEpoch = &l.share.group, &l.share.member, l.epoch
	for id, numbers := range missingFrom(l.partitions, wanted) {
		partitions := mapped(numbers, func(n int32) kmsg.ShareFetchRequestTopicPartition {
			return kmsg.ShareFetchRequestTopicPartition{Partition: n}
		})
		req.Topics = append(req.Topics, kmsg.ShareFetchRequestTopic{TopicID: id, Partitions: partitions})
	}
	for id, numbers := range missingFrom(wanted, l.partitions) {
		req.ForgottenTopicsData = append(req.ForgottenTopicsData, kmsg.ShareFetchRequestForgottenTopicsData{TopicID: id, Partitions: numbers})
	}
	l.partitions = wanted
}

// missingFrom lists by topic id those of the partitions that set lacks.
func missingFrom(set, partitions map[partitionKey]bool) map[[16]byte][]int32 {
	missing := map[[16]byte][]int32{}
	for key := range partitions {
		if !set[key] {
			missing[key.id] = append(missing[key.id], key.partition)
		}
	}
	return missing
}

// acknowledge sends req, whose version, ids and epoch it fills in. With last it also closes the session.
func (l *leaderSession) acknowledge(wanted context.Context, from sender, req *kmsg.ShareAcknowledgeRequest, last bool) (resp *kmsg.ShareAcknowledgeResponse, err error) {
	err = l.exchange(wanted, from, 0, func(context.Context) error {
		if l.epoch == openingEpoch {
			// Only a ShareFetch opens a session. Without partitions it acquires nothing.
			opening := &kmsg.ShareFetchRequest{Version: from.version}
			l.changeTo(nil, opening)
			opened, err := ask[*kmsg.ShareFetchResponse](l.conn, from.clientID, opening)
			if err != nil {
				return fmt.Errorf("%w: %w", ErrNoConnection, err)
			}
			l.advance(opened.ErrorCode)
			if opened.ErrorCode != 0 {
				resp = &kmsg.ShareAcknowledgeResponse{ErrorCode: opened.ErrorCode, ErrorMessage: opened.ErrorMessage}
				return nil
			}
		}
		req.Version, req.GroupID, req.MemberID, req.ShareSessionEpoch = from.version, &l.share.group, &l.share.member, l.epoch
		if last {
			req.ShareSessionEpoch = closingEpoch
		}
		resp, err = ask[*kmsg.ShareAcknowledgeResponse](l.conn, from.clientID, req)
		if err == nil {
			l.advance(resp.ErrorCode)
		}
		return err
	})
	return resp, err
}
