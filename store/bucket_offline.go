package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/buffers"
	"github.com/sluice/sluice/store/bucket"
	"github.com/sluice/sluice/store/chain"
	"github.com/sluice/sluice/store/disk"
)

// These only read a bucket, whose server may be running.

func (o *Options) patientBucket() bucket.Bucket {
	if o.drive != nil {
		return o.retryingBucket()
	}
	return bucket.WithRetries(o.Bucket.Bucket, bucket.Retries{Timeout: 5 * time.Second, Pause: 100 * time.Millisecond, Attempts: 6})
}

// Restore makes a new or empty directory a copy of what a bucket held at a time, or of what
// it holds now if the time is zero. The copy is as Backup would have made it then, and does
// not need the bucket. Restore also returns the moment that the copy is of.
func Restore(ctx context.Context, b bucket.Bucket, at time.Time, dir string) (Totals, time.Time, error) {
	return restore(ctx, at, func() (disk.FS, error) { return createEmpty(dir) }, Options{Bucket: BucketOptions{Bucket: b}})
}

func restore(ctx context.Context, at time.Time, openTarget func() (disk.FS, error), opts Options) (Totals, time.Time, error) {
	v, moment, err := snapshotOfBucket(ctx, at, opts)
	if err != nil {
		return Totals{}, moment, err
	}
	defer context.AfterFunc(ctx, v.cache.cancel)()
	return v.totals(), moment, errors.Join(v.copyInto(openTarget), v.closeFiles())
}

// VerifyBucket reads and checks every byte that Restore would, and returns the same moment.
func VerifyBucket(ctx context.Context, b bucket.Bucket, at time.Time) (*Report, time.Time, error) {
	v, moment, err := snapshotOfBucket(ctx, at, Options{Bucket: BucketOptions{Bucket: b}})
	if err != nil {
		return nil, moment, err
	}
	var mu sync.Mutex
	lossesOf := map[*Log][]Loss{}
	err = v.eachLog(func(l *Log) error {
		losses, err := l.lossesInBucket(ctx)
		mu.Lock()
		defer mu.Unlock()
		lossesOf[l] = losses
		return err
	})
	report := &Report{Totals: v.totals()}
	for l := range v.allLogs {
		report.Losses = append(report.Losses, lossesOf[l]...)
	}
	return report, moment, errors.Join(err, v.closeFiles())
}

func (l *Log) lossesInBucket(ctx context.Context) (losses []Loss, err error) {
	for _, seg := range l.segments {
		errs := make([]error, len(seg.pieces))
		var reads errgroup.Group
		for i := range seg.pieces {
			done, err := l.store.cache.takeRoom(ctx, seg.pieces[i].length)
			if err != nil {
				errs[i] = err
				break
			}
			reads.Go(func() error {
				defer done()
				data := buffers.Get(int(seg.pieces[i].length))[:seg.pieces[i].length]
				if errs[i] = l.store.cache.fetchPiece(ctx, seg.wanted(seg.pieces, i), data); errs[i] == nil {
					buffers.Put(data)
				}
				return nil
			})
		}
		_ = reads.Wait() // Each piece has its own outcome.
		for i, err := range errs {
			if isDamage(err) {
				losses = append(losses, Loss{l.topic, l.partition, endOf(seg.pieces[:i], seg.base).offset, seg.pieces[i].end.offset, err})
			} else if err != nil {
				return nil, err
			}
		}
		if end := endOf(seg.pieces, seg.base); end.position < seg.size {
			losses = append(losses, Loss{l.topic, l.partition, end.offset, seg.end, seg.lacking(end.position)})
		} else if end.position == seg.size && end.digest != seg.digest {
			losses = append(losses, Loss{l.topic, l.partition, seg.base, seg.end, seg.damagedInBucket(0, "the batches are not the ones written")})
		}
	}
	return losses, nil
}

// snapshotOfBucket returns a state whose segments are all evicted, and the moment that it is of.
func snapshotOfBucket(ctx context.Context, at time.Time, opts Options) (*snapshot, time.Time, error) {
	v := &snapshot{Store: newStore(nil, opts)}
	b := v.opts.patientBucket()
	newest, err := chain.Newest(ctx, b)
	if err != nil {
		return nil, at, err
	}
	if newest.Number == 0 {
		return nil, at, fmt.Errorf("%s holds no data; check the prefix", b.URL(""))
	}
	if at.IsZero() || !at.Before(newest.Time()) {
		at, err = newest.Time(), v.loadFromBucket(ctx, b, newest, time.Time{})
	} else {
		err = v.loadMoment(ctx, b, newest, at)
	}
	if err != nil {
		return nil, at, err
	}
	v.readOnly, v.cache = true, newPieceCache(v.Store, b)
	return v, at, nil
}

func (s *Store) loadMoment(ctx context.Context, b bucket.Bucket, newest chain.Header, at time.Time) error {
	before, after, err := chain.Around(ctx, b, newest, at)
	switch {
	case err != nil:
		return err
	case after.Number == 1 || before.Number > 0 && !before.Complete:
		return fmt.Errorf("%s held no whole state yet at %s", b.URL(""), at.Format(time.RFC3339))
	case before.Number == 0:
		err = chain.Missing(b, chain.LinkID(after.Number-1))
	case after.Manifest.AsOf < after.Number: // Its first moments may be early enough.
		err = s.loadFromBucket(ctx, b, after, at)
	default:
		err = s.loadFromBucket(ctx, b, before, at)
	}
	if isDamage(err) && time.Since(at) > newest.Kept {
		return fmt.Errorf("%s no longer holds the state of %s, since it keeps the last %v (bucket.history)", b.URL(""), at.Format(time.RFC3339), newest.Kept)
	}
	return err
}

// findEvicted lets a snapshot of a directory read its evicted segments.
func (v *snapshot) findEvicted(ctx context.Context) (err error) {
	needed := v.checkNothingEvicted()
	if needed == nil || v.opts.openBucket == nil {
		return needed
	}
	v.opts.Bucket.Bucket, err = v.opts.openBucket()
	if err != nil || v.opts.Bucket.Bucket == nil {
		return cmp.Or(err, needed)
	}
	b := v.opts.patientBucket()
	newest, err := chain.Newest(ctx, b)
	switch bound := v.binding(); {
	case err != nil:
		return err
	case !bound.isOf(newest):
		return needed
	case newest.ShippedTerm > bound.Term:
		return fmt.Errorf("%w; copy that with `sluice restore`", ErrStale)
	}
	v.cache = newPieceCache(v.Store, b)
	_, err = v.findPieces(ctx, b, newest) // Damage that costs records fails the copy of those.
	return err
}
