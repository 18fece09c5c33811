package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/internal/paths"
)

type schemas struct {
	*app
	kind string
}

func schemaCommand(a *app) *cobra.Command {
	s := &schemas{app: a}
	register := s.command("register SUBJECT FILE", "Add a version, and print its id", cobra.ExactArgs(2), s.register)
	check := s.command("check SUBJECT FILE", "Fail unless a schema is compatible with the subject", cobra.ExactArgs(2), s.check)
	for _, cmd := range []*cobra.Command{register, check} {
		cmd.Flags().StringVar(&s.kind, "type", "", "avro, protobuf or json (default: by the file's ending, .avsc, .proto or .json)")
	}
	remove := s.command("delete SUBJECT", "Delete a subject; records can still be decoded by id", cobra.ExactArgs(1), s.delete)
	a.destructive(remove)
	cmd := group("schema", "Manage the schema registry",
		s.command("list", "List subjects with their latest versions", cobra.NoArgs, s.list),
		s.command("get SUBJECT [VERSION]", "Print a schema", cobra.RangeArgs(1, 2), s.get), register, check, s.compatibilityCommand(), remove, s.importCommand())
	a.addURLFlag(cmd)
	return cmd
}

// dialRegistry comes after prepare.
func (a *app) dialRegistry() (*sr.Client, error) {
	url, err := a.registryURL()
	if err != nil {
		return nil, err
	}
	opts := []sr.ClientOpt{
		sr.URLs(url),
		sr.HTTPClient(registryClient(&http.Transport{TLSClientConfig: a.tls}, a.timeout)),
		sr.PreReq(a.logIn),
	}
	registry, err := sr.NewClient(opts...)
	return registry, Usage(err)
}

// logIn gives a request to the HTTP listener the password or the token, if there is one.
func (a *app) logIn(req *http.Request) error {
	if a.noLoginAtURL {
		return nil
	}
	if a.user != "" {
		req.SetBasicAuth(a.user, a.password)
	}
	if a.token == nil {
		return nil
	}
	token, err := a.token(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	return err
}

func (s *schemas) command(use, short string, args cobra.PositionalArgs, run func(context.Context, *sr.Client, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		if err := s.prepareHTTP(); err != nil {
			return err
		}
		registry, err := s.dialRegistry()
		if err != nil {
			return err
		}
		return run(cmd.Context(), registry, args)
	}}
}

func (s *schemas) list(ctx context.Context, registry *sr.Client, _ []string) error {
	type row struct {
		Subject string `json:"subject"`
		Version int    `json:"version"`
		ID      int    `json:"id"`
		Type    string `json:"type"`
	}
	subjects, err := registry.Subjects(ctx)
	if err != nil {
		return err
	}
	var rows []row
	for _, subject := range slices.Sorted(slices.Values(subjects)) {
		latest, err := registry.SchemaByVersion(ctx, subject, -1)
		if err != nil {
			return err
		}
		rows = append(rows, row{subject, latest.Version, latest.ID, strings.ToLower(latest.Type.String())})
	}
	return printRows(s.app, rows)
}

func (s *schemas) get(ctx context.Context, registry *sr.Client, args []string) (err error) {
	version := -1
	if len(args) == 2 && args[1] != "latest" {
		if version, err = strconv.Atoi(args[1]); err != nil {
			return usagef("%q is not a version", args[1])
		}
	}
	found, err := registry.SchemaByVersion(ctx, args[0], version)
	if err != nil {
		return err
	}
	if s.json {
		return printJSON(found)
	}
	for line := range strings.Lines(found.Schema.Schema) {
		line = strings.TrimRight(line, "\r\n")
		if isTerminal(os.Stdout) {
			line = printable(strings.ReplaceAll(line, "\t", "    "))
		}
		fmt.Println(line)
	}
	return nil
}

var schemaTypes = map[string]sr.SchemaType{
	"avro": sr.TypeAvro, ".avsc": sr.TypeAvro, "protobuf": sr.TypeProtobuf, ".proto": sr.TypeProtobuf, "json": sr.TypeJSON, ".json": sr.TypeJSON,
}

func (s *schemas) read(path string) (sr.Schema, error) {
	if err := paths.CheckInput("FILE", path); err != nil {
		return sr.Schema{}, Usage(err)
	}
	kind, ok := schemaTypes[strings.ToLower(cmp.Or(s.kind, filepath.Ext(path)))]
	if !ok {
		return sr.Schema{}, usagef("say what kind of schema %s holds, with --type avro, protobuf or json", path)
	}
	content, err := readText(path)
	// The registry would take a request without a text for one with the latest version's.
	if err == nil && strings.TrimSpace(content) == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return sr.Schema{Schema: content, Type: kind}, err
}

func (s *schemas) register(ctx context.Context, registry *sr.Client, args []string) error {
	schema, err := s.read(args[1])
	if err != nil {
		return err
	}
	id, err := registry.RegisterSchema(ctx, args[0], schema, -1, -1)
	if err != nil {
		return err
	}
	if s.json {
		return printJSON(map[string]int{"id": id})
	}
	fmt.Println(id)
	return nil
}

func (s *schemas) check(ctx context.Context, registry *sr.Client, args []string) error {
	schema, err := s.read(args[1])
	if err != nil {
		return err
	}
	// Version -2 asks for what registering would: every version that the subject's level covers.
	result, err := registry.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), args[0], -2, schema)
	if err == nil && !result.Is {
		err = fmt.Errorf("%s is not compatible with %s: %s", args[1], printable(args[0]), printable(strings.Join(result.Messages, "; ")))
	}
	if err == nil {
		s.say("Compatible.")
	}
	return err
}

func (s *schemas) delete(ctx context.Context, registry *sr.Client, args []string) error {
	if err := s.confirm("Delete every version of %s?", printable(args[0])); err != nil {
		return err
	}
	versions, err := registry.DeleteSubject(ctx, args[0], sr.SoftDelete)
	if err == nil {
		s.say("Deleted %d version(s) of %s.", len(versions), printable(args[0]))
	}
	return err
}
