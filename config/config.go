// Package config is the server's one typed configuration: its defaults, how it
// is read from a TOML file and the environment, and what makes it valid.
//
// Every setting's default is written in Default alone. The engines read theirs from
// here, and this package knows nothing of them.
//
// A key's variable is its path in capitals behind SLUICE_, so that
// limits.max_connections is SLUICE_LIMITS_MAX_CONNECTIONS.
package config

import "time"

// Off as the HTTP address turns that listener off.
const Off = "off"

// Config holds every setting. Start from Default.
type Config struct {
	// Listen is where Kafka and native clients connect.
	Listen string `toml:"listen" env:"LISTEN"`
	// Advertise is the host:port that clients of Listen are told to dial. If
	// empty, each is told the address that its connection arrived on.
	Advertise string `toml:"advertise" env:"ADVERTISE"`
	// HTTP is where health checks, metrics, the console and schemas are served, or Off.
	HTTP    string `toml:"http" env:"HTTP"`
	DataDir string `toml:"data_dir" env:"DATA_DIR"`
	// Ephemeral keeps the data in memory in place of DataDir, and lets it be reset. See DefaultEphemeral.
	Ephemeral bool `toml:"ephemeral" env:"EPHEMERAL"`
	// Upstream lists a Kafka cluster's bootstrap addresses. It replaces the embedded engine.
	Upstream []string `toml:"upstream" env:"UPSTREAM"`
	// Apply names a state file that the server is made to match before it serves.
	Apply string `toml:"apply" env:"APPLY"`
	// AllowAnonymous permits listening beyond loopback without logins.
	AllowAnonymous bool `toml:"allow_anonymous" env:"ALLOW_ANONYMOUS"`
	// AllowFaults lets those who may alter the cluster have requests fail on purpose.
	AllowFaults bool `toml:"allow_faults" env:"ALLOW_FAULTS"`
	// AdminPassword and AdminPasswordFile turn logins on.
	AdminPassword     Secret `toml:"-" env:"ADMIN_PASSWORD"`
	AdminPasswordFile string `toml:"-" env:"ADMIN_PASSWORD_FILE"`

	// TLS is for Listen, and HTTPTLS for HTTP.
	TLS     TLS `toml:"tls" envPrefix:"TLS_"`
	HTTPTLS TLS `toml:"http_tls" envPrefix:"HTTP_TLS_"`
	// ProxyProtocolFrom lists the load balancers whose connections to Listen start with a
	// PROXY protocol header, and HTTPProxyProtocolFrom those whose connections to HTTP do.
	ProxyProtocolFrom     Networks `toml:"proxy_protocol_from" env:"PROXY_PROTOCOL_FROM"`
	HTTPProxyProtocolFrom Networks `toml:"http_proxy_protocol_from" env:"HTTP_PROXY_PROTOCOL_FROM"`
	// HTTPHosts are further names under which HTTP answers without TLS.
	HTTPHosts []string `toml:"http_hosts" env:"HTTP_HOSTS"`
	Auth      Auth     `toml:"auth" envPrefix:"AUTH_"`

	// Listeners are served beside Listen.
	Listeners    []Listener   `toml:"listeners" envPrefix:"LISTENERS_"`
	Cluster      Cluster      `toml:"cluster" envPrefix:"CLUSTER_"`
	Log          Log          `toml:"log" envPrefix:"LOG_"`
	Audit        Audit        `toml:"audit" envPrefix:"AUDIT_"`
	Console      Console      `toml:"console" envPrefix:"CONSOLE_"`
	Topics       Topics       `toml:"topics" envPrefix:"TOPICS_"`
	Groups       Groups       `toml:"groups" envPrefix:"GROUPS_"`
	Transactions Transactions `toml:"transactions" envPrefix:"TRANSACTIONS_"`
	Storage      Storage      `toml:"storage" envPrefix:"STORAGE_"`
	Bucket       Bucket       `toml:"bucket" envPrefix:"BUCKET_"`
	Limits       Limits       `toml:"limits" envPrefix:"LIMITS_"`
}

// Listener is a port for Kafka and native clients.
type Listener struct {
	Listen    string `toml:"listen" env:"LISTEN"`
	Advertise string `toml:"advertise" env:"ADVERTISE"`
	TLS       TLS    `toml:"tls" envPrefix:"TLS_"`

	ProxyProtocolFrom Networks `toml:"proxy_protocol_from" env:"PROXY_PROTOCOL_FROM"`
}

// Log says what the binary writes to standard error.
type Log struct {
	// Level is debug, info, warn or error.
	Level string `toml:"level" env:"LEVEL"`
	// Format is text or json.
	Format string `toml:"format" env:"FORMAT"`
}

// Topics says how topics are made.
type Topics struct {
	// AutoCreate creates a topic when a client first asks for it.
	AutoCreate bool `toml:"auto_create" env:"AUTO_CREATE"`
	// Partitions is the count for topics created without one.
	Partitions int32 `toml:"partitions" env:"PARTITIONS"`
	// AcceptReplication accepts replication factors above 1, although there is
	// still one copy of each record. min.insync.replicas is accepted either way.
	AcceptReplication bool `toml:"accept_replication" env:"ACCEPT_REPLICATION"`
	// Defaults holds Kafka topic configs for the topics that do not set them.
	Defaults TopicConfigs `toml:"defaults" env:"DEFAULTS"`
}

// Groups holds the consumer groups' timing.
type Groups struct {
	// InitialRebalanceDelay makes a new classic group wait for more members.
	InitialRebalanceDelay Duration `toml:"initial_rebalance_delay" env:"INITIAL_REBALANCE_DELAY"`
	// MinSessionTimeout and MaxSessionTimeout bound what classic members may ask for.
	MinSessionTimeout Duration `toml:"min_session_timeout" env:"MIN_SESSION_TIMEOUT"`
	MaxSessionTimeout Duration `toml:"max_session_timeout" env:"MAX_SESSION_TIMEOUT"`
	// ConsumerSessionTimeout and ConsumerHeartbeatInterval are for KIP-848 and native members.
	ConsumerSessionTimeout    Duration `toml:"consumer_session_timeout" env:"CONSUMER_SESSION_TIMEOUT"`
	ConsumerHeartbeatInterval Duration `toml:"consumer_heartbeat_interval" env:"CONSUMER_HEARTBEAT_INTERVAL"`
	// ShareSessionTimeout and ShareHeartbeatInterval are the same for the members of share groups.
	ShareSessionTimeout    Duration `toml:"share_session_timeout" env:"SHARE_SESSION_TIMEOUT"`
	ShareHeartbeatInterval Duration `toml:"share_heartbeat_interval" env:"SHARE_HEARTBEAT_INTERVAL"`
	// ShareLockDuration is how long such a member holds a record before it is given to another.
	ShareLockDuration Duration `toml:"share_lock_duration" env:"SHARE_LOCK_DURATION"`
	// OffsetRetention is how long unused offsets are kept.
	OffsetRetention Duration `toml:"offset_retention" env:"OFFSET_RETENTION"`
}

// Transactions holds the producers' timing.
type Transactions struct {
	// MaxTimeout is the longest transaction timeout that a producer may ask for.
	MaxTimeout Duration `toml:"max_timeout" env:"MAX_TIMEOUT"`
	// IDExpiry is how long an unused transactional id is remembered.
	IDExpiry Duration `toml:"id_expiry" env:"ID_EXPIRY"`
	// ProducerExpiry is how long a partition recognises a silent producer's retries.
	ProducerExpiry Duration `toml:"producer_expiry" env:"PRODUCER_EXPIRY"`
}

// Storage tunes the embedded engine.
type Storage struct {
	// JournalBytes is how much journal starts a checkpoint. More makes
	// checkpoints rarer, and recovery longer.
	JournalBytes Size `toml:"journal_bytes" env:"JOURNAL_BYTES"`
	// RetentionInterval is how often retention is applied.
	RetentionInterval Duration `toml:"retention_interval" env:"RETENTION_INTERVAL"`
	// LocalBytes bounds the data directory, by evicting what the bucket has. 0 sets no bound.
	LocalBytes Size `toml:"local_bytes" env:"LOCAL_BYTES"`
	// EphemeralBytes bounds the data of an ephemeral server.
	EphemeralBytes Size `toml:"ephemeral_bytes" env:"EPHEMERAL_BYTES"`
}

// Limits bound what clients can make the server hold.
type Limits struct {
	MaxConnections int `toml:"max_connections" env:"MAX_CONNECTIONS"`
	// MaxHTTPClients bounds the HTTP requests that are being served or wait their turn.
	MaxHTTPClients int `toml:"max_http_clients" env:"MAX_HTTP_CLIENTS"`
	// RequestMemory is for the requests and unsent replies of all connections.
	RequestMemory          Size `toml:"request_memory" env:"REQUEST_MEMORY"`
	MaxProduceRequestBytes Size `toml:"max_produce_request_bytes" env:"MAX_PRODUCE_REQUEST_BYTES"`
	MaxNativeRequestBytes  Size `toml:"max_native_request_bytes" env:"MAX_NATIVE_REQUEST_BYTES"`
	// MaxDecompressedBytes is for the records of one compressed batch.
	MaxDecompressedBytes Size `toml:"max_decompressed_bytes" env:"MAX_DECOMPRESSED_BYTES"`
	// IdleTimeout closes a Kafka connection that sends nothing.
	IdleTimeout Duration `toml:"idle_timeout" env:"IDLE_TIMEOUT"`
	// StallTimeout, plus a second for each 32 KiB, is how long a client may take
	// to send a request or to read a reply.
	StallTimeout        Duration `toml:"stall_timeout" env:"STALL_TIMEOUT"`
	MaxPartitions       int      `toml:"max_partitions" env:"MAX_PARTITIONS"`
	MaxGroups           int      `toml:"max_groups" env:"MAX_GROUPS"`
	GroupMemory         Size     `toml:"group_memory" env:"GROUP_MEMORY"`
	ShareMemory         Size     `toml:"share_memory" env:"SHARE_MEMORY"`
	MaxTransactionalIDs int      `toml:"max_transactional_ids" env:"MAX_TRANSACTIONAL_IDS"`
	SchemaMemory        Size     `toml:"schema_memory" env:"SCHEMA_MEMORY"`
	// These two count once for each partition.
	MaxProducers           int `toml:"max_producers" env:"MAX_PRODUCERS"`
	MaxAbortedTransactions int `toml:"max_aborted_transactions" env:"MAX_ABORTED_TRANSACTIONS"`
}

// Default returns the configuration of a server that is given none.
func Default() Config {
	const second, minute, day = Duration(time.Second), Duration(time.Minute), Duration(24 * time.Hour)
	return Config{
		Listen: "127.0.0.1:9092", HTTP: "127.0.0.1:8081", DataDir: "./sluice-data",
		Cluster: Cluster{FetchMemory: 64 << 20},
		Auth: Auth{
			NativeSessionLifetime: 60 * minute, CertificateUser: "subject",
			OIDC: OIDC{UserClaim: "sub", GroupsClaim: "groups", KeyLifetime: 5 * minute},
		},
		Log:     Log{Level: "info", Format: "text"},
		Audit:   Audit{Enabled: true, Retention: 90 * day, MaxBytes: 1 << 30},
		Console: Console{SessionIdleTimeout: 60 * minute, SessionLifetime: day / 2},
		Topics:  Topics{AutoCreate: true, Partitions: 1},
		Groups: Groups{
			InitialRebalanceDelay: 3 * second, MinSessionTimeout: 6 * second, MaxSessionTimeout: 30 * minute,
			ConsumerSessionTimeout: 45 * second, ConsumerHeartbeatInterval: 5 * second, OffsetRetention: 7 * day,
			ShareSessionTimeout: 45 * second, ShareHeartbeatInterval: 5 * second, ShareLockDuration: 30 * second,
		},
		Transactions: Transactions{MaxTimeout: 15 * minute, IDExpiry: 7 * day, ProducerExpiry: day},
		Storage:      Storage{JournalBytes: 64 << 20, RetentionInterval: 5 * second, EphemeralBytes: 1 << 30},
		Bucket:       Bucket{Lease: 10 * second, History: day},
		Limits: Limits{
			MaxConnections: 12_000, MaxHTTPClients: 4096, RequestMemory: 96 << 20,
			MaxProduceRequestBytes: 100 << 20, MaxNativeRequestBytes: 10 << 20, MaxDecompressedBytes: 1 << 30,
			IdleTimeout: 10 * minute, StallTimeout: 30 * second,
			MaxPartitions: 100_000, MaxGroups: 100_000, GroupMemory: 320 << 20, ShareMemory: 128 << 20, MaxTransactionalIDs: 100_000,
			SchemaMemory: 256 << 20,
			MaxProducers: 500_000, MaxAbortedTransactions: 1_000_000,
		},
	}
}

// AllListeners returns the main listener, then the others.
func (c *Config) AllListeners() []Listener {
	return append([]Listener{{Listen: c.Listen, Advertise: c.Advertise, TLS: c.TLS, ProxyProtocolFrom: c.ProxyProtocolFrom}}, c.Listeners...)
}
