package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/typed"
)

const entryLayout = "2006-01-02T15:04:05.000Z07:00"

func auditCommand(a *app) *cobra.Command {
	var q client.AuditQuery
	var since, until string
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Print who changed what, logins and denials",
		Long:    "Print the audit trail, oldest first. --by selects a user's entries, since --user logs in.\nA name or an action that ends in * matches all that start so.",
		Example: "  sluice audit --since 24h --resource orders\n  sluice audit --by alice --follow --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var sinceErr, untilErr error
			q.Since, sinceErr = parseTime("--since", since)
			q.Until, untilErr = parseTime("--until", until)
			if err := cmp.Or(sinceErr, untilErr); err != nil {
				return err
			}
			q.User = strings.TrimPrefix(q.User, "User:") // That is how ACLs spell it.
			q.Action, q.ResourceType, q.Result = strings.ToLower(q.Action), strings.ToLower(q.ResourceType), strings.ToLower(q.Result)
			if !slices.Contains([]string{"", "ok", "denied", "failed", "unknown"}, q.Result) {
				return usagef("--result is %q; it must be ok, denied, failed or unknown", q.Result)
			}
			if cmd.Flags().Changed("user") && q.User == "" {
				return a.explainingUser(func() error { return a.printAudit(cmd.Context(), q) })
			}
			return a.printAudit(cmd.Context(), q)
		},
	}
	f := cmd.Flags()
	f.BoolVarP(&q.Follow, "follow", "f", false, "wait for new entries")
	f.StringVar(&since, "since", "", "only entries from this `time` on: "+typed.MomentHelp)
	f.StringVar(&until, "until", "", "only entries before this `time`")
	f.StringVar(&q.User, "by", "", "only what this `user` did (--user is who logs in to ask)")
	f.StringVar(&q.Tenant, "tenant", "", "only the entries of this `tenant`")
	f.StringVar(&q.Action, "action", "", "only this `action`, such as login, topic.delete or 'acl.*'")
	f.StringVar(&q.Resource, "resource", "", "only entries about the resource of this `name`")
	f.StringVar(&q.ResourceType, "resource-type", "", "only resources of this `type`, such as topic, group, user or subject")
	f.StringVar(&q.Result, "result", "", "only this `result`: ok, denied, failed or unknown")
	return cmd
}

// explainingUser runs the command for someone who may have meant --user as a filter. It says
// nothing only if that is the one login on offer, comes with its password, and works.
func (a *app) explainingUser(run func() error) error {
	explain := func() {
		fmt.Fprintf(os.Stderr, "sluice: --user logs in as %[1]s, and selects no entries; to see only what %[1]s did, use --by %[1]s\n", oneWord(a.user))
	}
	hasPassword := a.passwordFile != "" || os.Getenv("SLUICE_PASSWORD") != ""
	if !hasPassword || os.Getenv("SLUICE_USER") != "" {
		explain()
		return run()
	}
	err := run()
	if err != nil {
		explain()
	}
	return err
}

// parseTime returns the zero time for "". Without a zone, it is in UTC, as the entries' times are.
func parseTime(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, ok := typed.Moment(text, time.Now().UTC())
	if !ok {
		return at, usagef("%s is %q; give %s", flag, text, typed.MomentHelp)
	}
	return at, nil
}

func (a *app) printAudit(ctx context.Context, q client.AuditQuery) error {
	c, err := a.dial(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	if q.Follow {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
	}
	found := false
	for entry, err := range c.Audit(ctx, q) {
		if err == nil {
			found = true
			err = a.printEntry(entry)
		}
		if q.Follow && ctx.Err() != nil {
			return nil // That is how following ends.
		}
		if err != nil {
			return err
		}
	}
	if !found {
		a.say("No entry matches. A condition is a whole value, or the start of one followed by *.")
	}
	return nil
}

func (a *app) printEntry(e client.AuditEntry) error {
	at := time.UnixMilli(e.TimestampMs).UTC().Format(entryLayout)
	if a.json {
		return printJSON(struct {
			Time string `json:"time"`
			client.AuditEntry
		}{at, e})
	}
	line := fmt.Sprintf("%s  %-12s  %-15s  %-15s  %-7s  %s %s", at, oneWord(e.User), oneWord(e.Address), oneWord(e.Action), oneWord(e.Result), oneWord(e.ResourceType), oneWord(e.Resource))
	for _, key := range slices.Sorted(maps.Keys(e.Details)) {
		line += " " + oneWord(key) + "=" + oneWord(e.Details[key])
	}
	if e.Error != "" {
		line += " error=" + oneWord(e.Error)
	}
	if e.Count > 1 {
		line += fmt.Sprintf(" (%d times)", e.Count)
	}
	_, err := fmt.Println(line)
	return err
}

// oneWord keeps a client's text from passing for several fields of a line.
func oneWord(text string) string {
	if strings.Contains(text, `"`) || strings.ContainsFunc(text, unicode.IsSpace) {
		return strconv.QuoteToGraphic(text)
	}
	return cmp.Or(printable(text), "-")
}
