package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/profile"
)

// profileCommand is apart from the other commands, since it must work while a profile is broken.
func profileCommand() *cobra.Command {
	a := new(app)
	local := func(use, short string, args cobra.PositionalArgs, run func([]string) error) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Args: args, ValidArgsFunction: completeProfiles}
		cmd.RunE = func(_ *cobra.Command, args []string) error { return run(args) }
		cmd.Flags().BoolVar(&a.json, "json", false, "use JSON, for scripts")
		return cmd
	}
	remove := local("delete NAME", "Delete a profile", cobra.ExactArgs(1), a.deleteProfile)
	a.destructive(remove)
	return group("profile", "Keep the address, login and TLS of servers under names",
		local("list", "List profiles", cobra.NoArgs, a.listProfiles), setProfileCommand(),
		local("use NAME", `Make a profile the one that commands use, or "none"`, cobra.ExactArgs(1), a.makeCurrent),
		local("show [NAME]", "Print a profile, without its secrets", cobra.MaximumNArgs(1), a.showProfile), remove)
}

func completeProfiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	names, _ := profile.Names()
	return names, cobra.ShellCompDirectiveNoFileComp
}

func currentProfile() (string, error) {
	current, err := profile.Current()
	return cmp.Or(os.Getenv("SLUICE_PROFILE"), current), err
}

func (a *app) listProfiles([]string) error {
	type row struct {
		Profile string `json:"profile"`
		Current bool   `json:"current"`
		Server  string `json:"server"`
		Login   string `json:"login"`
		TLS     bool   `json:"tls"`
	}
	names, err := profile.Names()
	current, currentErr := currentProfile()
	if err := cmp.Or(err, currentErr); err != nil {
		return err
	}
	var rows []row
	for _, name := range names {
		p, loadErr := profile.Load(name)
		if loadErr != nil {
			err = cmp.Or(err, loadErr)
			continue
		}
		rows = append(rows, row{name, name == current, p.Server, p.Method(), p.TLS || p.CAFile+p.CertFile != ""})
	}
	return cmp.Or(printRows(a, rows), err)
}

func (a *app) makeCurrent(args []string) error {
	if err := profile.Use(args[0]); err != nil {
		return err
	}
	if args[0] == profile.None {
		a.say("Commands now use no profile.")
		return nil
	}
	a.say("Commands now use the profile %s.", args[0])
	for _, variable := range []string{"SLUICE_PROFILE", "SLUICE_SERVER"} {
		if os.Getenv(variable) != "" {
			a.say("%s is set in this shell, and comes first.", variable)
		}
	}
	return nil
}

func (a *app) showProfile(args []string) error {
	name, err := currentProfile()
	if len(args) == 1 {
		name = args[0]
	} else if err == nil && (name == "" || name == profile.None) {
		err = fmt.Errorf("%w: none is in use; name one", profile.ErrNotFound)
	}
	if err != nil {
		return err
	}
	p, err := profile.Load(name)
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(p.Hidden())
	}
	text, err := p.Hidden().Text()
	path, _ := profile.Path(name) // Load has checked the name.
	fmt.Printf("# %s\n%s", printable(path), text)
	return err
}

func (a *app) deleteProfile(args []string) error {
	if err := a.confirm("Delete the profile %s?", printable(args[0])); err != nil {
		return err
	}
	if err := profile.Delete(args[0]); err != nil {
		return err
	}
	a.say("Deleted the profile %s.", args[0])
	return nil
}
