package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sluice/sluice/engine/embedded"
	"github.com/sluice/sluice/gateway/rollback"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/chain"
	"github.com/sluice/sluice/store/disk"
)

func (s *service) openEngine(ctx context.Context) error {
	if len(s.config.Upstream) > 0 {
		return s.openUpstream(ctx)
	}
	if s.config.Ephemeral {
		return s.openEphemeral()
	}
	open := s.openData
	if s.config.Bucket.Failover {
		open = s.openToLead
	}
	e, err := open(ctx)
	if err != nil {
		return err
	}
	dir := s.dataDir
	s.engine = e
	s.role.engine.Store(e)
	s.onClose(dir.Close)
	s.onClose(func() error { e.OutlastEpoch(); return nil })
	s.onClose(e.Close)
	findings, err := rollback.Finish(context.Background(), e, dir, s.stateOptions())
	if err != nil {
		return explainDataDir(s.config.DataDir, err)
	}
	s.logFindings(findings)
	s.watchEmbedded(e, dir.Space)
	return nil
}

// openData sets dataDir if it succeeds. Otherwise it removes the directories that it made.
func (s *service) openData(ctx context.Context) (*embedded.Engine, error) {
	path := s.config.DataDir
	if err := store.FinishSetAside(path); err != nil {
		return nil, explainDataDir(path, err)
	}
	made := missingDirs(path)
	dir, err := disk.OpenDir(path)
	if err != nil {
		return nil, explainDataDir(path, err)
	}
	s.warnOfNestedData(dir)
	opts := embedded.OptionsFrom(&s.config)
	opts.Logger, opts.Store.OnSync, opts.Store.Bucket = s.logger, s.metrics.Synced, s.bucketOptions()
	if s.config.Bucket.Failover {
		opts.Address = cmp.Or(s.config.Advertise, s.server.name())
	}
	e, err := embedded.OpenContext(ctx, dir, opts)
	if err != nil {
		for _, name := range made {
			_ = os.Remove(name) // One that is not empty stays.
		}
		return nil, errors.Join(explainDataDir(path, err), dir.Close())
	}
	s.dataDir = dir
	return e, nil
}

// missingDirs lists a path and its parents, as far as they do not exist.
func missingDirs(path string) (missing []string) {
	for path = filepath.Clean(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, path)
	}
	return missing
}

// warnOfNestedData is for a backup that was copied into the directory, and not over it.
func (s *service) warnOfNestedData(dir *disk.Dir) {
	if exists, _ := store.Exists(dir); exists {
		return
	}
	children, _ := os.ReadDir(s.config.DataDir)
	for _, child := range children {
		if strings.HasPrefix(child.Name(), store.SetAsidePrefix) {
			continue
		}
		if exists, _ := store.Exists(disk.ReadDir(dir.Path(child.Name()))); exists {
			s.logger.Warn("the data directory is new, but there is data inside it; to serve that, stop and name it with --data-dir", "inside", dir.Path(child.Name()))
			return
		}
	}
}

// maxLoggedFindings keeps a large loss from flooding the log.
const maxLoggedFindings = 200

func (s *service) logFindings(findings []string) {
	for i, finding := range findings {
		// The last ones sum up.
		if i < maxLoggedFindings || i >= len(findings)-2 {
			s.logger.Warn("the data has lost changes", "finding", finding, "number", i+1, "of", len(findings))
		}
	}
}

// guardState keeps the second copy of the embedded engine's state, and mends schemas
// that the repair of an earlier release left inconsistent.
func (s *service) guardState() error {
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

func explainDataDir(dir string, err error) error {
	fix := ""
	switch {
	case isOfBucket(err):
		return err
	case errors.Is(err, disk.ErrLocked):
		fix = "; stop that process, or choose another directory with --data-dir"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		fix = "; make it a directory that this user can write to, or choose another with --data-dir"
	case errors.Is(err, store.ErrCheckpointLost):
		fix = "; restore a backup"
	case errors.As(err, new(*store.DamageError)):
		fix = "; `sluice repair` says what can be saved"
	case errors.Is(err, syscall.ENOSPC):
		fix = "; free some space, or choose another directory with --data-dir"
	}
	return fmt.Errorf("data directory %s: %w%s", dir, err, fix)
}

// isOfBucket reports whether an error is no fault of the data directory's.
func isOfBucket(err error) bool {
	return errors.Is(err, bucket.ErrRefused) || errors.Is(err, store.ErrUnreachable) || errors.Is(err, store.ErrUnconditional) ||
		errors.Is(err, store.ErrInUse) || errors.Is(err, store.ErrIncomplete) || errors.As(err, new(*chain.DamageError))
}
