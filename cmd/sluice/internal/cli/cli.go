// Package cli holds the commands that act as clients of a running server. They
// use the SDK for records and Kafka's admin APIs for the rest, so they need no
// rights that another client could not have.
package cli

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/cmd/sluice/internal/profile"
	"github.com/sluice/sluice/engine/upstream"
)

// Commands returns the client commands.
func Commands() []*cobra.Command {
	var commands []*cobra.Command
	for _, build := range []func(*app) *cobra.Command{
		topicCommand, produceCommand, consumeCommand, groupCommand, userCommand, aclCommand, quotaCommand, schemaCommand, tenantCommand,
		exportCommand, applyCommand,
		auditCommand,
		resetCommand,
		faultCommand,
	} {
		a := new(app)
		cmd := build(a)
		a.addFlags(cmd)
		a.surround(cmd)
		commands = append(commands, cmd)
	}
	return append(commands, profileCommand())
}

// surround gives a command and those below it the profile, and the same words for a failed connection.
func (a *app) surround(cmd *cobra.Command) {
	for _, below := range cmd.Commands() {
		a.surround(below)
	}
	run := cmd.RunE
	if cmd.HasSubCommands() {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.useProfile(cmd); err != nil {
			return err
		}
		return a.explain(cmd.Context(), run(cmd, args))
	}
}

// The exit codes, beside 0.
const (
	ExitFailure     = 1
	ExitUsage       = 2
	ExitNotFound    = 3
	ExitExists      = 4
	ExitDenied      = 5
	ExitUnreachable = 6
	ExitDrift       = 7
)

// UsageError marks a command line that is wrong in itself.
type UsageError struct{ error }

// Usage marks err as a UsageError.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return UsageError{err}
}

func usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

var exitCodes = map[int][]error{
	ExitDrift:    {errDrift},
	ExitNotFound: {client.ErrNotFound, kerr.UnknownTopicOrPartition, kerr.GroupIDNotFound, kerr.ResourceNotFound, profile.ErrNotFound},
	ExitExists:   {client.ErrExists, kerr.TopicAlreadyExists},
	ExitDenied: {
		upstream.ErrRefused, client.ErrUnauthorized, kerr.SaslAuthenticationFailed, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed,
		kerr.ClusterAuthorizationFailed,
	},
	ExitUnreachable: {upstream.ErrNoConnection, client.ErrUnavailable, context.DeadlineExceeded},
}

var httpExitCodes = map[int]int{401: ExitDenied, 403: ExitDenied, 404: ExitNotFound}

// ExitCode tells a script what kind of failure err is.
func ExitCode(err error) int {
	if _, ok := errors.AsType[UsageError](err); ok {
		return ExitUsage
	}
	for code := ExitNotFound; code <= ExitDrift; code++ {
		for _, kind := range exitCodes[code] {
			if errors.Is(err, kind) {
				return code
			}
		}
	}
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok && httpExitCodes[refusal.StatusCode] != 0 {
		return httpExitCodes[refusal.StatusCode]
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return ExitUnreachable
	}
	return ExitFailure
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// adminCommand returns a command that runs against Kafka's admin APIs.
func (a *app) adminCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, *kadm.Client, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return a.withAdmin(cmd, func(ctx context.Context, admin *kadm.Client) error { return run(ctx, admin, args) })
	}}
}

// completeWith completes a command's arguments with names from the server.
func (a *app) completeWith(names func(context.Context, *kadm.Client) []string, commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) (found []string, _ cobra.ShellCompDirective) {
			a.completing = true
			if a.useProfile(cmd) != nil {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			_ = a.withAdmin(cmd, func(ctx context.Context, admin *kadm.Client) error {
				found = names(ctx, admin)
				return nil
			})
			return found, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

// refused adds the subject, and the server's own words if it gave any, to a Kafka error.
func refused(subject string, err error, message string) error {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok && message != "" {
		return &wordedError{fmt.Sprintf("%s: %s (%s)", subject, message, code.Message), err}
	}
	return fmt.Errorf("%s: %w", subject, err)
}

type wordedError struct {
	text  string
	cause error
}

func (e *wordedError) Error() string { return e.text }
func (e *wordedError) Unwrap() error { return e.cause }
