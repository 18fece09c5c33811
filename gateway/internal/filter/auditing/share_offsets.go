package auditing

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *report) alterShareGroupOffsets(req *kmsg.AlterShareGroupOffsetsRequest, resp *kmsg.AlterShareGroupOffsetsResponse) {
	codes := partitionCodes{whole: resp.ErrorCode}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			codes.set(t.Topic, p.Partition, p.ErrorCode)
		}
	}
	var asked []partition
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asked = append(asked, codes.of(t.Topic, p.Partition, p.StartOffset))
		}
	}
	r.addOffsets("offsets.reset", req.GroupID, "offsets", asked)
}

// deleteShareGroupOffsets lists no partitions, since the request is about whole topics.
func (r *report) deleteShareGroupOffsets(req *kmsg.DeleteShareGroupOffsetsRequest, resp *kmsg.DeleteShareGroupOffsetsResponse) {
	codes := map[string]int16{}
	for _, t := range resp.Topics {
		codes[t.Topic] = t.ErrorCode
	}
	for _, t := range req.Topics {
		code, answered := codes[t.Topic]
		if !answered {
			code = kerr.UnknownServerError.Code
		}
		result := outcome{code: cmp.Or(resp.ErrorCode, code)}
		r.addFor(r.tenantOfBoth(req.GroupID, t.Topic), "offsets.delete", "group", req.GroupID, details{"topic": t.Topic}, result)
	}
}
