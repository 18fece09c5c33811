package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/statefile"
)

// errDrift is what a dry run ends with if it has found changes to make.
var errDrift = errors.New("the server does not match the file")

// stateFiles holds the flags of export and apply.
type stateFiles struct {
	*app
	noSchemas, dryRun, prune bool
}

func (s *stateFiles) addFlagsTo(cmd *cobra.Command) {
	s.addURLFlag(cmd)
	cmd.Flags().BoolVar(&s.noSchemas, "no-schemas", false, "leave the schema registry alone, for a server whose HTTP listener is out of reach")
}

func exportCommand(a *app) *cobra.Command {
	s := &stateFiles{app: a}
	const short = "Print the topics, users, ACLs, quotas, tenants and schemas as TOML, without secrets"
	cmd := a.kafkaCommand("export", short, cobra.NoArgs, s.export)
	cmd.Example = "  sluice export > state.toml"
	s.addFlagsTo(cmd)
	return cmd
}

func (s *stateFiles) export(ctx context.Context, kafka *kgo.Client, _ []string) error {
	if s.json {
		return usagef("export prints only TOML; leave --json out")
	}
	server, err := s.connect(ctx, kafka, true)
	if err != nil {
		return err
	}
	file, notes, err := statefile.Export(ctx, server)
	if err != nil {
		return err
	}
	for _, note := range notes {
		s.say("%s", note)
	}
	_, err = os.Stdout.Write(file)
	return err
}

func applyCommand(a *app) *cobra.Command {
	s := &stateFiles{app: a}
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Make the server match a file, such as one from \"sluice export\"",
		Long: "Make the server match a file, such as one from \"sluice export\", or - for standard input.\n\n" +
			"The whole file is checked, and the plan is shown, before anything changes. What the file\n" +
			"does not name is left alone, unless --prune is given.",
		Example: "  sluice apply state.toml\n  sluice apply state.toml --prune --dry-run",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := s.read(args[0])
			if err != nil {
				return err
			}
			return a.withKafka(cmd, func(ctx context.Context, kafka *kgo.Client) error { return s.apply(ctx, kafka, file) })
		},
	}
	s.addFlagsTo(cmd)
	cmd.Flags().BoolVar(&s.dryRun, "dry-run", false, fmt.Sprintf("only show the plan, and exit with %d if it has changes", ExitDrift))
	cmd.Flags().BoolVar(&s.prune, "prune", false, "also delete what the file does not have, after asking")
	a.destructive(cmd)
	return cmd
}

func (s *stateFiles) read(path string) (*statefile.File, error) {
	if err := paths.CheckInput("FILE", path); err != nil {
		return nil, Usage(err)
	}
	if path != "-" {
		return statefile.Read(path)
	}
	if s.prune && !s.yes && !s.dryRun {
		return nil, usagef("--prune asks on standard input, which holds the file; add --yes, or name a file")
	}
	return statefile.Parse("standard input", ".", os.Stdin)
}

func (s *stateFiles) apply(ctx context.Context, kafka *kgo.Client, file *statefile.File) error {
	server, err := s.connect(ctx, kafka, s.prune || file.UsesRegistry())
	if err != nil {
		return err
	}
	plan, err := file.Plan(ctx, server, statefile.Options{Prune: s.prune})
	if err != nil {
		s.say("Nothing was changed.")
		return err
	}
	if err := s.show(plan); err != nil {
		return err
	}
	count := english.Plural(len(plan.Changes), "change", "")
	switch {
	case len(plan.Changes) == 0:
		s.say("No changes: the server matches the file.")
		return nil
	case s.dryRun:
		return fmt.Errorf("%w; applying it would make %s", errDrift, count)
	case plan.Deletions() > 0 && !s.yes:
		// As for a tenant, so much can go at once that a script too must say yes.
		if err := ask("Apply this plan, with its %s?", english.Plural(plan.Deletions(), "deletion", "")); err != nil {
			return fmt.Errorf("%w; answer y, or pass --yes", err)
		}
	}
	if err := plan.Apply(ctx); err != nil {
		s.say("Only a part of the plan was carried out. Apply the file again for the rest.")
		return err
	}
	s.say("Made %s.", count)
	return nil
}

func (s *stateFiles) show(plan *statefile.Plan) error {
	if s.json {
		return printJSON(append([]statefile.Change{}, plan.Changes...))
	}
	for _, change := range plan.Changes {
		if _, err := fmt.Println(printable(change.String())); err != nil {
			return err
		}
	}
	for _, note := range plan.Notes {
		s.say("%s", printable(note))
	}
	return nil
}

// connect makes sure that the registry is this server's, since its address may be only a default.
func (s *stateFiles) connect(ctx context.Context, kafka *kgo.Client, withSchemas bool) (server statefile.Server, err error) {
	server.Kafka = kafka
	if !withSchemas || s.noSchemas {
		return server, nil
	}
	if s.url == "" && s.greeting != nil && s.greeting.HTTPPort == "" {
		s.say("Schemas are left out, since the server's HTTP listener is off.")
		return server, nil
	}
	if server.Registry, err = s.dialRegistry(); err != nil {
		return server, err
	}
	const hint = "name the server's HTTP listener with --url, or pass --no-schemas"
	var home struct {
		Scope struct{ Clusters map[string]string }
	}
	if err := server.Registry.Do(ctx, http.MethodGet, "/v1/metadata/id", nil, &home); err != nil {
		return server, fmt.Errorf("reach the schema registry: %w\n%s", err, hint)
	}
	cluster, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, kafka)
	if err == nil && cluster.ClusterID != nil && *cluster.ClusterID != home.Scope.Clusters["kafka-cluster"] {
		url, _ := s.registryURL()
		return server, usagef("the schema registry at %s is another server's; %s", url, hint)
	}
	return server, err
}
