package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
)

// Cluster is the gateway's own account on the cluster that Upstream names.
type Cluster struct {
	// ID is the only cluster id to accept. If it is empty, that is the first one seen.
	ID string `toml:"id" env:"ID"`
	// TLS encrypts the connections. Any of the three files implies it.
	TLS bool `toml:"tls" env:"TLS"`
	// CAFile holds the authorities to trust, in place of the system's.
	CAFile string `toml:"ca_file" env:"CA_FILE"`
	// CertFile and KeyFile are a client certificate. They are read again when they change.
	CertFile string `toml:"cert_file" env:"CERT_FILE"`
	KeyFile  string `toml:"key_file" env:"KEY_FILE"`
	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER, or empty for no login.
	Mechanism    string `toml:"mechanism" env:"MECHANISM"`
	User         string `toml:"user" env:"USER"`
	Password     Secret `toml:"-" env:"PASSWORD"`
	PasswordFile string `toml:"password_file" env:"PASSWORD_FILE"`
	// TokenURL is where OAUTHBEARER gets its tokens. User is then the client id, and the password its secret.
	TokenURL string `toml:"token_url" env:"TOKEN_URL"`
	// Scope and Audience are asked of TokenURL, if they are set.
	Scope    string `toml:"scope" env:"SCOPE"`
	Audience string `toml:"audience" env:"AUDIENCE"`
	// Extensions go to the brokers with each token, as name=value pairs with commas between.
	Extensions string `toml:"extensions" env:"EXTENSIONS"`
	// Fleet names a set of gateways that keep state of their own on the cluster. Its letter case does not count.
	Fleet string `toml:"fleet" env:"FLEET"`
	// FetchMemory is for the records that have been fetched and not yet sent on.
	FetchMemory Size `toml:"fetch_memory" env:"FETCH_MEMORY"`
}

// fleetName has no dots, which Kafka takes for underscores when it compares topics' names.
var fleetName = regexp.MustCompile(`^[A-Za-z0-9_-]{0,64}$`)

// FleetName returns Fleet as it stands in the names of topics.
func (cl *Cluster) FleetName() string { return strings.ToLower(cl.Fleet) }

func (c *Config) checkUpstream() (problems []error) {
	cl, defaults := &c.Cluster, Default()
	if len(c.Upstream) == 0 {
		if *cl != defaults.Cluster {
			return []error{errors.New("the cluster settings are for the cluster that upstream names, and there is none; give --upstream, or remove them")}
		}
		return nil
	}
	for _, address := range c.Upstream {
		if address == "" || checkAdvertise("", address) != nil {
			problems = append(problems, fmt.Errorf("upstream has %q; each address must be a broker's host:port, such as kafka-1:9092", address))
		}
	}
	problems = append(problems, within("cluster.fetch_memory", cl.FetchMemory, 1<<20, 1<<40))
	if !fleetName.MatchString(cl.Fleet) {
		problems = append(problems, fmt.Errorf("cluster.fleet is %q; it must be up to 64 letters, digits, hyphens and underscores, such as staging", cl.Fleet))
	}
	if (cl.CertFile == "") != (cl.KeyFile == "") {
		problems = append(problems, errors.New("cluster.cert_file and cluster.key_file go together; give both"))
	}
	problems = append(problems, cl.checkOAuth())
	if cl.Mechanism != "" || cl.User != "" || cl.Password != "" || cl.PasswordFile != "" {
		problems = append(problems, oneOf("cluster.mechanism", cl.Mechanism, "plain", "scram-sha-256", "scram-sha-512", "oauthbearer"))
		if cl.User == "" || (cl.Password == "") == (cl.PasswordFile == "") {
			problems = append(problems, errors.New("a login to the cluster needs cluster.user, and one of SLUICE_CLUSTER_PASSWORD and cluster.password_file"))
		}
	}
	return problems
}

// EmbeddedOnly names the settings that have been changed although only the
// embedded engine honours them.
func (c *Config) EmbeddedOnly() (changed []string) {
	d := Default()
	d.Topics.AutoCreate = c.Topics.AutoCreate // A gateway can keep a cluster from creating topics.
	for _, s := range []struct {
		name            string
		given, standard any
	}{
		{"topics", c.Topics, d.Topics}, {"groups", c.Groups, d.Groups}, {"transactions", c.Transactions, d.Transactions}, {"storage", c.Storage, d.Storage},
		{"limits.max_partitions", c.Limits.MaxPartitions, d.Limits.MaxPartitions}, {"limits.max_groups", c.Limits.MaxGroups, d.Limits.MaxGroups},
		{"limits.max_producers", c.Limits.MaxProducers, d.Limits.MaxProducers},
		{"limits.max_aborted_transactions", c.Limits.MaxAbortedTransactions, d.Limits.MaxAbortedTransactions},
		{"limits.group_memory", c.Limits.GroupMemory, d.Limits.GroupMemory},
		{"limits.share_memory", c.Limits.ShareMemory, d.Limits.ShareMemory},
		{"limits.max_transactional_ids", c.Limits.MaxTransactionalIDs, d.Limits.MaxTransactionalIDs},
	} {
		changed = append(changed, changedKeys(s.name, reflect.ValueOf(s.given), reflect.ValueOf(s.standard))...)
	}
	return changed
}

// changedKeys returns the keys at or under name whose values differ.
func changedKeys(name string, given, standard reflect.Value) (keys []string) {
	if reflect.DeepEqual(given.Interface(), standard.Interface()) {
		return nil
	}
	if given.Kind() != reflect.Struct {
		return []string{name}
	}
	for i := range given.NumField() {
		keys = append(keys, changedKeys(name+"."+given.Type().Field(i).Tag.Get("toml"), given.Field(i), standard.Field(i))...)
	}
	return keys
}
