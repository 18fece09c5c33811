package kafkawire

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type textSpan string

func (s textSpan) Len() int { return len(s) }
func (s textSpan) Release() {}
func (s textSpan) WriteTo(w io.Writer) (int64, error) {
	n, err := io.WriteString(w, string(s))
	return int64(n), err
}

func TestSplicedFetchEqualsThePlainOne(t *testing.T) {
	long := bytes.Repeat([]byte("x"), 20_000)
	for version := int16(4); version <= 18; version++ {
		resp := &kmsg.FetchResponse{Version: version, Topics: []kmsg.FetchResponseTopic{
			{Topic: "a", Partitions: []kmsg.FetchResponseTopicPartition{{Partition: 1, RecordBatches: long}, {Partition: 2, RecordBatches: []byte("inline")}}},
			{Topic: "b", Partitions: []kmsg.FetchResponseTopicPartition{{Partition: 1, RecordBatches: []byte("short")}}},
		}}
		want, _ := AppendResponse(nil, 9, resp)
		frame, splices, err := EncodeFetchResponse(9, resp, []PartitionSpan{
			{Topic: "b", Partition: 1, Span: textSpan("short")}, {Topic: "a", Partition: 1, Span: textSpan(long)},
		})
		var got bytes.Buffer
		sent := 0
		for _, s := range splices {
			got.Write(frame[sent:s.At])
			_, _ = s.WriteTo(&got)
			sent = s.At
		}
		got.Write(frame[sent:])
		if err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("v%d: error %v, or the frames differ", version, err)
		}
	}
}

func TestProduceElementsAreBounded(t *testing.T) {
	for version := int16(3); version <= 13; version++ {
		for partitions, want := range map[int]error{3: nil, MaxProducePartitions: ErrMalformed} {
			req := &kmsg.ProduceRequest{Version: version, TransactionID: new("id"), Topics: []kmsg.ProduceRequestTopic{
				{Topic: "t", Partitions: make([]kmsg.ProduceRequestTopicPartition, partitions)},
			}}
			req.Topics[0].Partitions[1].Records = []byte("records")
			frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("me")).AppendRequest(nil, req, 1)
			if clientID, _, err := DecodeRequest(frame[4:]); !errors.Is(err, want) || want == nil && clientID != "me" {
				t.Fatalf("v%d with %d partitions: client %q, error %v", version, partitions, clientID, err)
			}
		}
	}
}
