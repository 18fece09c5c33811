package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"
)

const levelsHelp = "none, backward, forward, full, backward-transitive, forward-transitive or full-transitive"

func (s *schemas) compatibilityCommand() *cobra.Command {
	var global, unset bool
	run := func(ctx context.Context, registry *sr.Client, args []string) error {
		if global {
			args = append([]string{sr.GlobalSubject}, args...)
		}
		if len(args) == 0 || args[0] == "" && !global || len(args) > 2 || unset && len(args) == 2 {
			return usagef("give a subject or --global, and then a level, --unset or nothing")
		}
		var err error
		if unset {
			err = registry.ResetCompatibility(ctx, args[0])[0].Err
		} else if len(args) == 2 {
			err = setCompatibility(ctx, registry, args[0], args[1])
		}
		// A subject that has no level of its own is already as --unset would leave it.
		if err != nil && (!unset || ExitCode(err) != ExitNotFound) {
			return err
		}
		return s.printCompatibility(ctx, registry, args[0])
	}
	cmd := s.command("compatibility SUBJECT [LEVEL]", "Show or set what a subject's next version must be compatible with", cobra.MaximumNArgs(2), run)
	cmd.Long = cmd.Short + ".\n\nA level is " + levelsHelp + "."
	cmd.Example = "  sluice schema compatibility orders-value full\n  sluice schema compatibility --global backward-transitive"
	cmd.Flags().BoolVar(&global, "global", false, "in place of a subject, the default for all that have no level of their own")
	cmd.Flags().BoolVar(&unset, "unset", false, "remove the subject's own settings, so that the default applies")
	return cmd
}

func setCompatibility(ctx context.Context, registry *sr.Client, subject, typed string) error {
	var level sr.CompatibilityLevel
	if level.UnmarshalText([]byte(strings.ToUpper(strings.ReplaceAll(typed, "-", "_")))) != nil || level == 0 {
		return usagef("%q is not a level; give %s", typed, levelsHelp)
	}
	return registry.SetCompatibility(ctx, sr.SetCompatibility{Level: level}, subject)[0].Err
}

func (s *schemas) printCompatibility(ctx context.Context, registry *sr.Client, subject string) error {
	found := registry.Compatibility(sr.WithParams(ctx, sr.DefaultToGlobal), subject)[0]
	if found.Err != nil {
		return found.Err
	}
	if s.json {
		return printJSON(map[string]string{"compatibility": found.Level.String()})
	}
	fmt.Println(found.Level)
	return nil
}
