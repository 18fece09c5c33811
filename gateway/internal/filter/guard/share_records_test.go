package guard

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine/api/apitest"
)

func TestARefusedTopicJoinsAShareSessionWithoutItsAcknowledgements(t *testing.T) {
	w, denied := newWorld(t), kerr.TopicAuthorizationFailed.Code
	req := apitest.Fill(new(kmsg.ShareFetchRequest), 2, w.naming("t", "x"))
	reply, passed := w.send(w.user(onGroup(read)), req, apitest.Fill(new(kmsg.ShareFetchResponse), 2, w.naming("t", "x")))
	joined := passed[0].(*kmsg.ShareFetchRequest).Topics[0].Partitions[0]
	if len(joined.AcknowledgementBatches) > 0 || len(req.Topics[0].Partitions[0].AcknowledgementBatches) != 1 {
		t.Errorf("%+v was passed on as %+v", req, joined)
	}
	topics := reply.(*kmsg.ShareFetchResponse).Topics
	p := topics[0].Partitions[0]
	if len(topics) != 1 || len(topics[0].Partitions) != 1 || len(p.Records)+len(p.AcquiredRecords) > 0 || p.ErrorCode != denied || p.AcknowledgeErrorCode != denied {
		t.Errorf("got %+v", topics)
	}
}

func TestAcquiredRecordsAreWithheldFromOneWhoHasLostTheRight(t *testing.T) {
	w := newWorld(t)
	resp := apitest.Fill(new(kmsg.ShareFetchResponse), 2, w.naming("t", "x"))
	w.send(w.user(onGroup(read)), &kmsg.ShareFetchRequest{Version: 2, GroupID: new("g"), ShareSessionEpoch: 1}, resp)
	if p := resp.Topics[0].Partitions[0]; len(p.Records) > 0 || p.ErrorCode != kerr.TopicAuthorizationFailed.Code {
		t.Errorf("got %+v", p)
	}
}

func TestAShareRequestWithoutAGroupIsRefused(t *testing.T) {
	w := newWorld(t)
	for _, req := range []kmsg.Request{&kmsg.ShareFetchRequest{Version: 2}, &kmsg.ShareAcknowledgeRequest{Version: 2}} {
		reply, passed := w.send(w.user(onTopic(read)), req, nil)
		if codes := apitest.Codes(reply); len(passed) > 0 || len(codes) != 1 || codes[0] != kerr.InvalidRequest.Code {
			t.Errorf("%T gave %v", req, codes)
		}
	}
}
