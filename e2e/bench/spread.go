package main

import "time"

// spreadPartitions is how many of the 10,000 each writer has. They make up a topic of
// its own, so that no client has to keep them all in mind.
const spreadPartitions = (10_000 + writers - 1) / writers

// spreadWriters has long turns, so that they include checkpoints, which have a file to sync for each partition.
func (r *run) spreadWriters(p *pair) error {
	defer func(usual time.Duration) { r.duration = usual }(r.duration)
	r.duration *= 5
	s := p.ours.server
	topics, err := r.topicForEachWriter(s)
	if err != nil {
		return err
	}
	turns := []turn{r.writeOver(s, "spread", topics, spreadPartitions), r.writeOver(s, "unspread", topics, 1)}
	if p.sink != nil {
		sunk, err := r.topicForEachWriter(p.sink.server)
		if err != nil {
			return err
		}
		turns = append(turns, r.writeOver(p.sink.server, "spread", sunk, spreadPartitions))
	}
	if err := r.alternate(turns); err != nil {
		return err
	}
	for _, t := range topics {
		if err := r.finish(t); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) topicForEachWriter(s server) (topics []*topic, err error) {
	s.keepsDeleted = true
	topics = make([]*topic, writers)
	for i := range topics {
		if topics[i], err = r.createTopic(s, spreadPartitions); err != nil {
			return nil, err
		}
	}
	return topics, nil
}

// writeOver has each writer go round that many of its topic's partitions.
func (r *run) writeOver(s server, metric string, topics []*topic, partitions int) turn {
	to := func(writer, n int) (*topic, int32) { return topics[writer], int32(n % partitions) }
	return turn{func() error { return r.write(s, shape{metric, writers, valueBytes}, to) }, s.warmUp}
}
