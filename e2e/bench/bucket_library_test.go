package main

import (
	"context"
	"crypto/rand"
	"io"
	random "math/rand/v2"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/e2e/objectstore"
)

// These are the two peers of a cold reader. Neither keeps what it downloads.

// largeObject uploads that many random bytes in the transfer manager's parts, and returns their key.
func (t *trial) largeObject(bytes int64) string {
	key := rand.Text()
	_, err := transfermanager.New(t.store.Client()).UploadObject(t.ctx, &transfermanager.UploadObjectInput{
		Bucket: aws.String(objectstore.Bucket), Key: &key, Body: io.LimitReader(random.NewChaCha8([32]byte{}), bytes),
	})
	t.must(err)
	return key
}

type discardAt struct{}

func (discardAt) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }

// downloadManaged has the library's transfer manager fetch an object, with its defaults.
func (t *trial) downloadManaged(library *s3.Client, key string) (int64, error) {
	got, err := transfermanager.New(library).DownloadObject(t.ctx, &transfermanager.DownloadObjectInput{
		Bucket: aws.String(objectstore.Bucket), Key: &key, WriterAt: discardAt{},
	})
	if err != nil {
		return 0, err
	}
	return *got.ContentLength, nil
}

// download has the library fetch that many bytes of a dataset's objects, 16 at a time.
func (t *trial) download(ctx context.Context, library *s3.Client, d *dataset, bytes int64) (int64, error) {
	listing, err := t.store.Client().ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: aws.String(objectstore.Bucket), Prefix: aws.String(d.prefix + "/data/")})
	if err != nil {
		return 0, err
	}
	var group errgroup.Group
	var total atomic.Int64
	group.SetLimit(16)
	for _, object := range listing.Contents {
		if bytes <= 0 {
			break
		}
		bytes -= *object.Size
		group.Go(func() error {
			got, err := library.GetObject(ctx, &s3.GetObjectInput{Bucket: aws.String(objectstore.Bucket), Key: object.Key})
			if err != nil {
				return err
			}
			defer got.Body.Close()
			n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, got.Body, make([]byte, 1<<20))
			total.Add(n)
			return err
		})
	}
	err = group.Wait()
	return total.Load(), err
}
