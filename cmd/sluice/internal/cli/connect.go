package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/internal/greeting"
	"github.com/sluice/sluice/internal/paths"
)

const clientID = "sluice-cli"

// app holds the flags that every client command has.
type app struct {
	server, user, passwordFile string
	// url is the HTTP listener's, for the commands that use the schema registry.
	url                       string
	useTLS                    bool
	caFile, certFile, keyFile string
	timeout                   time.Duration
	json, yes, regex          bool
	// clientID, if set, replaces the usual one in Kafka requests.
	clientID string
	// completing is set while a shell waits for completions, so nothing may prompt.
	completing bool
	fileChecks []func() error

	tokenFlags tokenFlags
	hooks      client.Hooks

	// profile is the flag, profileName the profile in use, and profileNote what to say of it after a failure.
	profile, profileName, profileNote string
	// noLoginAtURL says that the login is a profile's, and that url is not.
	noLoginAtURL bool
	// tlsByFlag says that TLS was asked for on this command line.
	tlsByFlag bool
	// asksOtherRegistry says that a refusal over HTTP may not be the server's.
	asksOtherRegistry bool

	// servers starts with the one that has answered.
	servers []string
	greeted bool
	// greeting is nil if the server is not a Sluice, or an older one.
	greeting *greeting.Greeting
	httpURL  string
	password string
	token    tokenSource
	tls      *tls.Config
}

func (a *app) addFlags(cmd *cobra.Command) {
	a.addConnectionFlags(cmd)
	f := cmd.PersistentFlags()
	f.StringVar(&a.profile, "profile", os.Getenv("SLUICE_PROFILE"), "take the address, login and TLS from the profile of this `name`, or none (or SLUICE_PROFILE)")
	_ = cmd.RegisterFlagCompletionFunc("profile", completeProfiles) // It fails only for an unknown flag.
	f.DurationVar(&a.timeout, "timeout", 15*time.Second, "how long to wait for the server")
	f.BoolVar(&a.json, "json", false, "use JSON, for scripts")
}

// addConnectionFlags adds those that a profile can hold.
func (a *app) addConnectionFlags(cmd *cobra.Command) {
	f := cmd.PersistentFlags()
	f.StringVarP(&a.server, "server", "s", cmp.Or(os.Getenv("SLUICE_SERVER"), config.Default().Listen), "server `addresses`, with commas between (or SLUICE_SERVER)")
	f.StringVarP(&a.user, "user", "u", os.Getenv("SLUICE_USER"), "log in under this `name` (or SLUICE_USER)")
	a.addFileFlag(cmd, &a.passwordFile, fileFlag{
		name: "password-file", variable: "SLUICE_PASSWORD_FILE", check: paths.CheckInput,
		usage: "`file` with the password, or - for standard input (or SLUICE_PASSWORD_FILE, SLUICE_PASSWORD, or a prompt)",
	})
	a.addTokenFlags(cmd)
	f.BoolVar(&a.useTLS, "tls", false, "connect with TLS")
	a.addFileFlag(cmd, &a.caFile, fileFlag{
		name: "tls-ca", variable: "SLUICE_CA_FILE", check: paths.CheckFile,
		usage: "trust the authorities in this PEM `file`; implies --tls (or SLUICE_CA_FILE)",
	})
	a.addFileFlag(cmd, &a.certFile, fileFlag{name: "tls-cert", check: paths.CheckFile, usage: "PEM `file` with a client certificate; implies --tls"})
	a.addFileFlag(cmd, &a.keyFile, fileFlag{name: "tls-key", check: paths.CheckFile, usage: "PEM `file` with its key"})
}

// prepare loads what the flags point to.
func (a *app) prepare() (err error) {
	if err := a.checkFileFlags(); err != nil {
		return err
	}
	if err := a.prepareToken(); err != nil {
		return err
	}
	if a.user != "" && a.password == "" {
		a.password, err = a.secret(a.passwordFile, "SLUICE_PASSWORD", "--password-file", "Password for "+a.user, false)
	}
	if err != nil {
		return err
	}
	return a.loadTLS()
}

func (a *app) loadTLS() error {
	if !a.wantsTLS() || a.tls != nil {
		return nil
	}
	a.tls = new(tls.Config)
	if a.caFile != "" {
		pem, err := readText(a.caFile)
		a.tls.RootCAs = x509.NewCertPool()
		if err != nil || !a.tls.RootCAs.AppendCertsFromPEM([]byte(pem)) {
			return cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", a.caFile))
		}
	}
	if a.certFile != "" {
		certPEM, certErr := readText(a.certFile)
		keyPEM, keyErr := readText(cmp.Or(a.keyFile, a.certFile))
		cert, err := tls.X509KeyPair([]byte(certPEM), []byte(keyPEM))
		if err := cmp.Or(certErr, keyErr, err); err != nil {
			return fmt.Errorf("client certificate: %w", err)
		}
		a.tls.Certificates = []tls.Certificate{cert}
	}
	return nil
}

// withTimeout applies --timeout, for which 0 is no limit.
func (a *app) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if a.timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, a.timeout)
}

// greet finds a server that answers. It fails at once, and with the cause, where the
// clients would retry until their time is up.
func (a *app) greet(ctx context.Context) (err error) {
	if a.greeted {
		return nil
	}
	if err := a.checkFileFlags(); err != nil { // A wrong command line is reported even if no server answers.
		return err
	}
	a.servers, err = a.addresses()
	if err := cmp.Or(err, a.loadTLS()); err != nil {
		return err
	}
	var failures []error
	for i, address := range a.servers {
		found, err := a.examine(ctx, port{address: address, tls: a.tls})
		if err == nil {
			a.servers, a.greeting, a.greeted = slices.Concat(a.servers[i:], a.servers[:i]), found.greeting, true
			return nil
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// reach asks for a password only once a server has answered.
func (a *app) reach(ctx context.Context) error {
	if err := a.greet(ctx); err != nil {
		return err
	}
	return a.prepare()
}

func (a *app) withAdmin(cmd *cobra.Command, use func(context.Context, *kadm.Client) error) error {
	return a.withKafka(cmd, func(ctx context.Context, kafka *kgo.Client) error { return use(ctx, kadm.NewClient(kafka)) })
}

func (a *app) withKafka(cmd *cobra.Command, use func(context.Context, *kgo.Client) error) error {
	if err := a.reach(cmd.Context()); err != nil {
		return err
	}
	opts := []kgo.Opt{kgo.SeedBrokers(a.servers...), kgo.ClientID(cmp.Or(a.clientID, clientID)), kgo.RetryTimeout(a.timeout), kgo.RequestTimeoutOverhead(max(a.timeout, time.Second))}
	if a.tls != nil {
		opts = append(opts, kgo.DialTLSConfig(a.tls))
	}
	if a.user != "" {
		opts = append(opts, kgo.SASL(scram.Auth{User: a.user, Pass: a.password}.AsSha256Mechanism()))
	}
	if a.token != nil {
		opts = append(opts, kgo.SASL(oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := a.token(ctx)
			return oauth.Auth{Token: token}, err
		})))
	}
	kafka, err := kgo.NewClient(opts...)
	if err != nil {
		return Usage(err)
	}
	defer kafka.Close()
	// Kafka's protocol has no reply that says "log in first"; the server just hangs up.
	err = kafka.Ping(cmd.Context())
	if _, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err); hungUp && !a.logsIn() {
		return whyHungUp(cmd.Context(), opts)
	} else if err != nil {
		return err
	}
	return use(cmd.Context(), kafka)
}

func (a *app) dial(ctx context.Context) (*client.Client, error) {
	if err := a.reach(ctx); err != nil {
		return nil, err
	}
	c, err := client.Dial(ctx, client.Config{
		Addresses: a.servers, ClientID: clientID, TLS: a.tls, User: a.user, Password: a.password, Token: a.token, RetryFor: a.timeout,
		Hooks: a.hooks,
	})
	if a.greeting == nil && errors.Is(err, client.ErrUnavailable) {
		return nil, unreachablef("%s is a Kafka broker, and this command needs Sluice's native protocol; "+
			"put a gateway in front of it with \"sluice serve --upstream %[1]s\"", a.servers[0])
	}
	return c, err
}
