package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/cli"
	"github.com/sluice/sluice/internal/typed"
	"github.com/sluice/sluice/store/bucket/s3"
)

var errNoBucket = cli.Usage(errors.New("name the bucket with --bucket s3://NAME/PREFIX"))

// addBucketFlag gives --bucket to a command that has --config and only reads a bucket.
// Without the flag, open takes the URL from the settings, which also give the endpoint.
func addBucketFlag(cmd *cobra.Command, usage string) (open func() (*s3.Bucket, error)) {
	url := cmd.Flags().String("bucket", "", usage)
	return func() (*s3.Bucket, error) {
		if err := checkPathFlags(cmd); err != nil {
			return nil, err
		}
		c, err := loadConfig(cmd)
		if err != nil {
			return nil, err
		}
		if *url != "" {
			c.Bucket.URL = *url
		}
		if c.Bucket.URL == "" {
			return nil, errNoBucket
		}
		if _, err := c.Bucket.Place(); err != nil {
			return nil, cli.Usage(err)
		}
		return s3.Open(cmd.Context(), c.Bucket)
	}
}

// addAtFlag returns a function that gives the moment asked for, or zero for the latest.
func addAtFlag(cmd *cobra.Command) func() (time.Time, error) {
	text := cmd.Flags().String("at", "", "the `moment` whose state is wanted: "+typed.MomentHelp+" (default: the latest)")
	return func() (time.Time, error) {
		if !cmd.Flags().Changed("at") {
			return time.Time{}, nil
		}
		at, err := parseMoment(*text, time.Now())
		return at, cli.Usage(err)
	}
}

// clockSlack allows for the server's clock being ahead of this machine's.
const clockSlack = time.Minute

// parseMoment takes a time without a zone to be in now's.
func parseMoment(text string, now time.Time) (time.Time, error) {
	if word := strings.ToLower(strings.TrimSpace(text)); word == "now" || word == "latest" {
		return time.Time{}, nil
	}
	at, ok := typed.Moment(text, now)
	if !ok {
		return at, fmt.Errorf("--at is %q; it must be %s", text, typed.MomentHelp)
	}
	// A slip of the zone would otherwise give the state after the mistake that is to be undone.
	if at.After(now.Add(clockSlack)) {
		return at, fmt.Errorf("--at is %q, which is still to come; it is now %s", text, formatMoment(now))
	}
	return at, nil
}

func formatMoment(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }
