package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/registry/remote"
)

type importing struct {
	*schemas
	from, tokenFile string
	// source holds the login and the certificates for the other registry. It gets none of ours.
	source app
}

func (s *schemas) importCommand() *cobra.Command {
	i := &importing{schemas: s}
	cmd := s.command("import --from URL", "Copy another registry, with its ids, and verify the copy", cobra.NoArgs, i.run)
	cmd.Long = "Copy every subject, version, id, context and setting from another schema registry, and verify the copy.\n" +
		"It changes nothing in the other registry, and can be repeated."
	cmd.Example = "  sluice schema import --from https://registry.example.com --from-user reader"
	f := cmd.Flags()
	f.StringVar(&i.from, "from", "", "`URL` of the other registry")
	f.StringVar(&i.source.user, "from-user", "", "log in there under this `name`")
	f.StringVar(&i.source.passwordFile, "from-password-file", "", "`file` with that password (or SLUICE_FROM_PASSWORD, or a prompt)")
	f.StringVar(&i.tokenFile, "from-token-file", "", "`file` with a bearer token, in place of a login")
	f.StringVar(&i.source.caFile, "from-tls-ca", "", "trust the authorities in this PEM `file` there")
	f.StringVar(&i.source.certFile, "from-tls-cert", "", "PEM `file` with a client certificate for it")
	f.StringVar(&i.source.keyFile, "from-tls-key", "", "PEM `file` with its key")
	return cmd
}

func (i *importing) checkFlags() error {
	// The URL is not quoted, since it may hold a password.
	from, err := url.Parse(strings.TrimSpace(i.from))
	if err == nil {
		i.from = from.String() // Its scheme is now in small letters, as the client needs it.
	}
	switch {
	case err != nil || from.Host == "" || from.Scheme != "http" && from.Scheme != "https":
		return usagef("--from needs the other registry's URL, starting with http:// or https://")
	case strings.Contains(i.from, "/contexts/") || strings.Contains(i.url, "/contexts/"):
		return usagef("an import copies all contexts, so give --from and --url without /contexts/NAME")
	case from.Scheme == "http" && i.source.caFile+i.source.certFile != "":
		return usagef("--from-tls-ca and --from-tls-cert need a URL that starts with https://")
	case i.source.keyFile != "" && i.source.certFile == "":
		return usagef("--from-tls-key needs --from-tls-cert")
	case i.source.passwordFile != "" && i.source.user == "":
		return usagef("--from-password-file needs --from-user")
	case i.tokenFile != "" && i.source.user != "":
		return usagef("give --from-user or --from-token-file, not both")
	}
	return nil
}

func (i *importing) dialSource() (*sr.Client, error) {
	if err := i.checkFlags(); err != nil {
		return nil, err
	}
	if err := i.source.loadTLS(); err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: i.source.tls, Proxy: http.ProxyFromEnvironment}
	opts := []sr.ClientOpt{sr.URLs(i.from), sr.HTTPClient(registryClient(transport, i.timeout))}
	if user := i.source.user; user != "" {
		password, err := i.secret(i.source.passwordFile, "SLUICE_FROM_PASSWORD", "--from-password-file", "Password for "+user+" in the other registry", false)
		if err != nil {
			return nil, err
		}
		opts = append(opts, sr.BasicAuth(user, password))
	}
	if i.tokenFile != "" {
		token, err := i.secret(i.tokenFile, "", "", "", false)
		if err != nil {
			return nil, err
		}
		opts = append(opts, sr.BearerToken(token))
	}
	return sr.NewClient(opts...)
}

func (i *importing) run(ctx context.Context, target *sr.Client, _ []string) error {
	i.asksOtherRegistry = true
	source, err := i.dialSource()
	if err != nil {
		return err
	}
	// An interrupt still takes the target out of IMPORT mode.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	report, err := remote.Import(ctx, source, target)
	for _, fault := range report.Faults {
		fmt.Fprintln(os.Stderr, "sluice:", printable(fault))
	}
	if err != nil {
		return &wordedError{fmt.Sprintf("%.1000s", printable(err.Error())), err}
	}
	if i.json {
		if err := printJSON(report); err != nil {
			return err
		}
	}
	if len(report.Faults) > 0 {
		return fmt.Errorf("the import is not complete: it has %d fault(s), listed above", len(report.Faults))
	}
	i.say("Imported and verified %d version(s), %d of them soft-deleted, of %d subject(s) in %d context(s).",
		report.Versions, report.Deleted, report.Subjects, report.Contexts)
	return nil
}
