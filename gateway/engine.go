package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/gateway/rollback"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/disk"
)

func (s *Server) openEngine(ctx context.Context) error {
	if len(s.config.Upstream) > 0 {
		return s.openUpstream(ctx)
	}
	dir, err := disk.OpenDir(s.config.DataDir)
	if err != nil {
		return s.explainDataDir(err)
	}
	s.onClose(dir.Close)
	opts := EmbeddedOptions(&s.config)
	opts.Logger, opts.Store.OnSync = s.logger, s.metrics.Synced
	e, err := embedded.Open(dir, opts)
	if err != nil {
		return s.explainDataDir(err)
	}
	s.engine, s.dataDir = e, dir
	s.onClose(func() error { e.OutlastEpoch(); return nil })
	s.onClose(e.Close)
	findings, err := rollback.Finish(context.Background(), e, dir, s.stateOptions())
	if err != nil {
		return s.explainDataDir(err)
	}
	s.logFindings(findings)

	gauge := func(name, help string, value func(embedded.Stats) int64) {
		s.metrics.Gauge(name, help, func() float64 { return float64(value(e.Stats())) })
	}
	s.metrics.Gauge("sluice_disk_free_ratio", "The share of the data directory's filesystem that is free.", func() float64 {
		total, free, _ := dir.Space()
		return float64(free) / float64(total)
	})
	gauge("sluice_topics", "Topics stored.", func(st embedded.Stats) int64 { return int64(st.Topics) })
	gauge("sluice_partitions", "Partitions stored.", func(st embedded.Stats) int64 { return int64(st.Partitions) })
	gauge("sluice_offline_partitions", "Partitions that are offline because of damage.", func(st embedded.Stats) int64 { return int64(st.OfflinePartitions) })
	gauge("sluice_stored_bytes", "Bytes of records stored.", func(st embedded.Stats) int64 { return st.Bytes })
	return nil
}

// maxLoggedFindings keeps a large loss from flooding the log.
const maxLoggedFindings = 200

func (s *Server) logFindings(findings []string) {
	for i, finding := range findings {
		// The last ones sum up.
		if i < maxLoggedFindings || i >= len(findings)-2 {
			s.logger.Warn("the data has lost changes", "finding", finding, "number", i+1, "of", len(findings))
		}
	}
}

// guardState keeps the second copy of the embedded engine's state, and mends schemas
// that the repair of an earlier release left inconsistent.
func (s *Server) guardState() error {
	if s.dataDir == nil {
		return nil
	}
	if err := rollback.KeepCopy(s.dataDir, s.state, s.logger); err != nil {
		return err
	}
	lost, err := s.schemas.Mend(context.Background())
	if err != nil {
		s.logger.Error("could not mend the schemas; the next start will try again", "error", err)
	}
	s.logFindings(lost)
	return nil
}

func (s *Server) explainDataDir(err error) error {
	fix := ""
	switch {
	case errors.Is(err, disk.ErrLocked):
		fix = "; stop that process, or choose another directory with --data-dir"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		fix = "; make it a directory that this user can write to, or choose another with --data-dir"
	case errors.As(err, new(*store.DamageError)):
		fix = "; `sluice repair` says what can be saved"
	case errors.Is(err, syscall.ENOSPC):
		fix = "; free some space, or choose another directory with --data-dir"
	}
	return fmt.Errorf("data directory %s: %w%s", s.config.DataDir, err, fix)
}

// EmbeddedOptions returns the embedded engine's share of a configuration.
func EmbeddedOptions(c *config.Config) embedded.Options {
	o := embedded.DefaultOptions()
	o.AutoCreateTopics, o.DefaultPartitions = c.Topics.AutoCreate, c.Topics.Partitions
	o.AcceptReplication, o.TopicDefaults = c.Topics.AcceptReplication, c.Topics.Defaults.Flat()
	o.MaxPartitions, o.MaxDecompressedBytes = c.Limits.MaxPartitions, int(c.Limits.MaxDecompressedBytes)

	o.Store.JournalBytes = int64(c.Storage.JournalBytes)
	o.Store.RetentionInterval = time.Duration(c.Storage.RetentionInterval)
	o.Store.ProducerExpiry = time.Duration(c.Transactions.ProducerExpiry)
	o.Store.MaxProducers, o.Store.MaxAborted = c.Limits.MaxProducers, c.Limits.MaxAbortedTransactions
	o.Store.OpenFiles = segmentFileLimit()

	o.Groups.InitialRebalanceDelay = time.Duration(c.Groups.InitialRebalanceDelay)
	o.Groups.MinSessionTimeout = time.Duration(c.Groups.MinSessionTimeout)
	o.Groups.MaxSessionTimeout = time.Duration(c.Groups.MaxSessionTimeout)
	o.Groups.ConsumerSessionTimeout = time.Duration(c.Groups.ConsumerSessionTimeout)
	o.Groups.ConsumerHeartbeatInterval = time.Duration(c.Groups.ConsumerHeartbeatInterval)
	o.Groups.OffsetRetention = time.Duration(c.Groups.OffsetRetention)
	o.Groups.OffsetRetentionCheckInterval = min(o.Groups.OffsetRetentionCheckInterval, o.Groups.OffsetRetention)
	o.Groups.MaxGroups, o.Groups.MaxStateBytes = c.Limits.MaxGroups, int64(c.Limits.GroupMemory)

	o.Transactions.MaxTimeout = time.Duration(c.Transactions.MaxTimeout)
	o.Transactions.IDExpiration = time.Duration(c.Transactions.IDExpiry)
	o.Transactions.MaxTransactionalIDs = c.Limits.MaxTransactionalIDs
	return o
}
