package migrate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/engine/state"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/disk"
)

// source is the data directory, with no transaction open, and what it holds.
type source struct {
	*embedded.Engine
	files  *disk.Overlay
	topics []*topic
	groups []*group
	state  []state.Entry
}

type topic struct {
	name       string
	partitions []*partition
	// fingerprint changes with the topic's records.
	fingerprint string

	// The rest is about the cluster. exists says that an earlier run created the
	// topic. It is created with first, and final holds the changes that give it its lasting configs.
	exists bool
	claim  claim
	first  map[string]string
	final  map[string]*string
}

type partition struct {
	topic      *topic
	index      int32
	start, end int64
	bytes      int64
	// positions are the groups' positions here.
	positions []*position
	// records counts the committed ones, once they have been copied.
	records int64
}

func openSource(ctx context.Context, o Options) (s *source, err error) {
	files, err := disk.OpenOverlay(o.DataDir)
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("%w; stop the server first", err)
	} else if err != nil {
		return nil, err
	}
	if held, err := store.Exists(files); !held {
		return nil, errors.Join(cmp.Or(err, errors.New("it holds no data; name the server's directory with --data-dir")), files.Close())
	}
	// Nothing expires or is compacted, so every run numbers the same records.
	opts := o.Embedded
	opts.Inspect, opts.Logger = true, o.Logger
	e, err := embedded.Open(files, opts)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	s = &source{Engine: e, files: files}
	if err := s.inspect(ctx, o.Logger); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// close has no error to report, since nothing is written.
func (s *source) close() {
	_ = s.Close()
	_ = s.files.Close()
}

func (s *source) inspect(ctx context.Context, logger *slog.Logger) error {
	if s.Rollback().MayHaveLost(state.Topic) {
		return errors.New("a repair has yet to be finished; start the server on it once, and stop it")
	}
	if s.HasEvicted() {
		return fmt.Errorf("%w; make a whole copy with `sluice restore` or `sluice backup`, and migrate that", store.ErrNeedsBucket)
	}
	if err := s.abortOpenTransactions(ctx, logger); err != nil {
		return err
	}
	stored, err := state.Open(ctx, state.Options{Engine: s})
	if err != nil {
		return err
	}
	defer stored.Close()
	s.state = slices.DeleteFunc(stored.List(""), func(e state.Entry) bool { return strings.HasPrefix(e.Key, state.SessionKeys) })
	if err := s.findTopics(ctx); err != nil {
		return err
	}
	return s.findGroups(ctx)
}

// abortOpenTransactions uncovers the committed records that lie behind open ones.
func (s *source) abortOpenTransactions(ctx context.Context, logger *slog.Logger) error {
	var open []kmsg.ListTransactionsResponseTransactionState
	req := &kmsg.ListTransactionsRequest{StateFilters: []string{"Ongoing", "PrepareCommit", "PrepareAbort"}}
	err := ask(ctx, s, req, func(resp *kmsg.ListTransactionsResponse) error {
		open = resp.TransactionStates
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	for _, t := range open {
		if t.TransactionState == "Ongoing" {
			logger.Warn("a transaction was open when the server stopped; its records are left out", "transactional_id", t.TransactionalID)
		}
		if err == nil {
			_, _, err = initProducer(ctx, s, &t.TransactionalID)
		}
	}
	return err
}

// findTopics leaves out the gateway's own. The state is copied by key, and the
// records of base-protocol producers hold ids that mean nothing to the cluster.
func (s *source) findTopics(ctx context.Context) error {
	described, err := allTopics(ctx, s)
	if err != nil {
		return err
	}
	own, err := sideOf(nil, s.state)
	if err != nil {
		return err
	}
	sizes := map[string][]int64{}
	err = ask(ctx, s, &kmsg.DescribeLogDirsRequest{}, func(resp *kmsg.DescribeLogDirsResponse) error {
		for _, t := range resp.Dirs[0].Topics {
			for _, p := range t.Partitions {
				sizes[t.Topic] = append(sizes[t.Topic], p.Size)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, d := range described {
		if d.IsInternal || own.isTenantsOffsetsTopic(*d.Topic) || strings.HasPrefix(*d.Topic, engine.ReservedPrefix) {
			continue
		}
		t := &topic{name: *d.Topic}
		var total int64
		for _, size := range sizes[t.name] {
			total += size
		}
		facts := fmt.Appendln(nil, d.TopicID, total)
		for i := range int32(len(d.Partitions)) {
			p := &partition{topic: t, index: i, bytes: sizes[t.name][i]}
			if err := s.findBounds(ctx, p); err != nil {
				return fmt.Errorf("partition %d of topic %s: %w", i, t.name, err)
			}
			t.partitions, facts = append(t.partitions, p), fmt.Appendln(facts, p.start, p.end)
		}
		t.fingerprint = digest(facts)
		s.topics = append(s.topics, t)
	}
	slices.SortFunc(s.topics, func(a, b *topic) int { return strings.Compare(a.name, b.name) })
	return nil
}

func (s *source) findBounds(ctx context.Context, p *partition) (err error) {
	if p.start, err = offsetAt(ctx, s, p, earliest, false); err != nil {
		return err
	}
	if p.end, err = offsetAt(ctx, s, p, latest, false); err != nil {
		return err
	}
	stable, err := offsetAt(ctx, s, p, latest, true)
	if err == nil && stable != p.end {
		err = fmt.Errorf("a transaction is still open at offset %d", stable)
	}
	return err
}

func digest(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }
