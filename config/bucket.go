package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/paths"
)

// Bucket is an object store that holds a second copy of the embedded engine's data.
// Its credentials and its region are no settings: they come the usual AWS ways.
type Bucket struct {
	// URL is s3://NAME/PREFIX, or empty for no bucket.
	URL string `toml:"url" env:"URL"`
	// Endpoint is the URL of an S3-compatible server, or empty for Amazon's.
	Endpoint string `toml:"endpoint" env:"ENDPOINT"`
	// Wait holds acknowledgements and readers back until the bucket has the write.
	Wait bool `toml:"wait" env:"WAIT"`
	// Failover follows the server that leads on the prefix, and takes over when it stops.
	Failover bool `toml:"failover" env:"FAILOVER"`
	// Lease is how long a silent server counts as alive. Less makes a takeover
	// quicker, and a slow bucket likelier to stop a server that has Failover.
	Lease Duration `toml:"lease" env:"LEASE"`
	// History is how far back a restore can go. Deleted data is stored for that long.
	History Duration `toml:"history" env:"HISTORY"`
}

// BucketPlace is where a bucket's objects are.
type BucketPlace struct {
	// Prefix has no slash at either end. It and Endpoint may be empty.
	Name, Prefix, Endpoint string
}

// maxPrefixBytes leaves room for the objects' own names in S3's 1,024 bytes.
const maxPrefixBytes = 900

// bucketName is wider than Amazon's rule, since other stores and old buckets are too.
var bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

const maxBucketNameLength = 255

// Place parses URL and Endpoint. Its errors repeat no credentials that were typed into them.
func (b *Bucket) Place() (BucketPlace, error) {
	name, prefix, urlErr := parseBucketURL(strings.TrimSpace(b.URL))
	endpoint, endpointErr := parseEndpoint(strings.TrimSpace(b.Endpoint))
	return BucketPlace{name, prefix, endpoint}, errors.Join(urlErr, endpointErr)
}

const credentialsHint = "credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or another of the usual AWS places"

// parseBucketURL takes the prefix as it is typed, with no escapes, as Amazon's tools do.
func parseBucketURL(text string) (name, prefix string, err error) {
	scheme, rest, _ := strings.Cut(text, "://")
	name, prefix, _ = strings.Cut(rest, "/")
	prefix = strings.Trim(prefix, "/")
	var hint string
	switch {
	case strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"):
		hint = "; the server's address goes in bucket.endpoint (SLUICE_BUCKET_ENDPOINT)"
	case !strings.EqualFold(scheme, "s3"):
	case strings.ContainsAny(name, ":@") || strings.ContainsAny(rest, "?;#"):
		hint = ", with no login, port or parameters; " + credentialsHint
	case !bucketName.MatchString(name) || len(name) > maxBucketNameLength:
		hint = ", where NAME has only letters, digits, dots, hyphens and underscores"
	case !isPlainPrefix(prefix):
		hint = fmt.Sprintf(`, where PREFIX is at most %d bytes of text, and no part of it is empty, "." or ".."`, maxPrefixBytes)
	default:
		return name, prefix, nil
	}
	return "", "", fmt.Errorf("bucket.url (--bucket) is %q; it must be s3://NAME/PREFIX%s", paths.HideSecrets(text), hint)
}

// isPlainPrefix refuses what some stores and proxies would turn into another prefix.
func isPlainPrefix(prefix string) bool {
	isOdd := func(part string) bool { return part == "" || part == "." || part == ".." }
	isText := utf8.ValidString(prefix) && !strings.ContainsFunc(prefix, unicode.IsControl)
	return prefix == "" || isText && len(prefix) <= maxPrefixBytes && !slices.ContainsFunc(strings.Split(prefix, "/"), isOdd)
}

func parseEndpoint(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	u, err := url.Parse(text)
	var hint string
	switch {
	case strings.ContainsAny(text, "@?;#"):
		hint = ", with no login or parameters; " + credentialsHint
	case err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "":
		return strings.TrimRight(u.String(), "/"), nil
	}
	return "", fmt.Errorf("bucket.endpoint (SLUICE_BUCKET_ENDPOINT) is %q; it must be a URL such as https://minio:9000%s", paths.HideSecrets(text), hint)
}

func (c *Config) bucketProblems() (problems []error) {
	b, defaults := &c.Bucket, Default().Bucket
	if b.URL == "" {
		// The endpoint may stand alone, since it also serves restore and verify.
		for _, s := range []struct {
			key   string
			isSet bool
		}{
			{"bucket.wait", b.Wait}, {"bucket.failover (--failover)", b.Failover}, {"bucket.lease", b.Lease != defaults.Lease},
			{"bucket.history", b.History != defaults.History}, {"storage.local_bytes", c.Storage.LocalBytes != 0},
		} {
			if s.isSet {
				problems = append(problems, fmt.Errorf("%s needs a bucket, and there is none; give --bucket s3://NAME/PREFIX, or remove it", s.key))
			}
		}
		return problems
	}
	if len(c.Upstream) > 0 {
		problems = append(problems, errors.New("a bucket holds the embedded engine's data, and with --upstream the cluster has the data; give only one of --bucket and --upstream"))
	}
	if c.Storage.LocalBytes != 0 {
		problems = append(problems, within("storage.local_bytes", c.Storage.LocalBytes, 1<<20, 1<<60))
	}
	_, placeErr := b.Place()
	return append(problems, placeErr,
		within("bucket.lease", b.Lease, Duration(200*time.Millisecond), Duration(time.Hour)),
		within("bucket.history", b.History, Duration(time.Second), Duration(10*365*24*time.Hour)))
}
