package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/paths"
	"github.com/sluice/sluice/internal/tenancy"
)

const newPasswordVariable = "SLUICE_NEW_PASSWORD"

// userChange is what the flags of "user set" ask for.
type userChange struct {
	passwordFile string
	noPassword   bool
	// membership holds the member's configs that are to be set.
	membership map[string]*string
	// limits holds the settings of a user outside all tenants. Those that are nil are to be removed.
	limits map[string]*string
}

func setUserCommand(a *app) *cobra.Command {
	var c userChange
	var tenant string
	var owner bool
	var limits limitFlags
	var set *cobra.Command
	set = a.kafkaCommand("set NAME", "Create a user, or change its password, its limits or its place in a tenant", cobra.ExactArgs(1), func(ctx context.Context, kafka *kgo.Client, args []string) error {
		c.membership = map[string]*string{}
		if set.Flags().Changed("tenant") {
			c.membership[tenancy.InTenant] = &tenant
		}
		if set.Flags().Changed("owner") {
			c.membership[tenancy.Owner] = new(strconv.FormatBool(owner))
		}
		var err error
		if c.limits, err = limits.settings(); err != nil {
			return err
		}
		return a.setUser(ctx, kafka, args[0], c)
	})
	set.Aliases = []string{"create"}
	a.addFileFlag(set, &c.passwordFile, fileFlag{
		name: "new-password-file", check: paths.CheckInput,
		usage: "`file` with the user's password, or - for standard input (or SLUICE_NEW_PASSWORD, or a prompt)",
	})
	set.Flags().StringVar(&tenant, "tenant", "", "put the user in the tenant of this `name`")
	set.Flags().BoolVar(&owner, "owner", false, "give the user every right within its tenant; --owner=false takes that away")
	set.Flags().BoolVar(&c.noPassword, "no-password", false, "set no password, for a user who logs in with a certificate or a token")
	limits.addTo(set)
	return set
}

func (a *app) setUser(ctx context.Context, kafka *kgo.Client, name string, c userChange) error {
	if c.noPassword && (len(c.membership)+len(c.limits) == 0 || c.passwordFile != "") {
		return usagef("--no-password goes with --tenant, --owner or a limit, and not with --new-password-file")
	}
	if len(c.membership) > 0 && len(c.limits) > 0 {
		return usagef("a tenant's members have its limits; set those with \"sluice tenant set\"")
	}
	// The password is read first, so that a mistyped one changes nothing.
	password, err := a.newPassword(ctx, kafka, name, c)
	if err != nil {
		return err
	}
	if len(c.limits) > 0 {
		if err := alterResource(ctx, kafka, tenancy.UserLimits, name, c.limits); err != nil {
			return err
		}
		a.say("Set the limits of %s.", printable(name))
	}
	stored := name
	if len(c.membership) > 0 {
		if err := alterResource(ctx, kafka, tenancy.Member, name, c.membership); err != nil {
			return err
		}
		m, found := findMember(ctx, kafka, name, c.membership[tenancy.InTenant])
		if !found {
			return fmt.Errorf("user %s was changed, but cannot be found again; its password was not set", printable(name))
		}
		stored = m.name
	}
	if password != "" {
		if err := setPassword(ctx, kafka, stored, password); err != nil {
			return err
		}
		a.say("Set the password of %s.", printable(name))
	}
	if m, found := findMember(ctx, kafka, stored, nil); found {
		a.sayMembership(name, m, c.noPassword)
	}
	return nil
}

func (a *app) sayMembership(name string, m resource, noPassword bool) {
	role, login := "a member", m.configs[tenancy.Login]
	if m.flag(tenancy.Owner) {
		role = "an owner"
	}
	a.say("%s is %s of tenant %s, and logs in as %s.", printable(name), role, m.configs[tenancy.InTenant], printable(login))
	// Only from outside does a member have its full name, which is its login if the short one is taken.
	if noPassword && login == m.name && login != name {
		a.say("Another user has the name %s, so a certificate or a token for that name does not lead into the tenant.", printable(name))
	}
}

// newPassword returns "" if none is to be set. A user whose limits or place in a tenant
// change keeps the password that it has, unless another is given.
func (a *app) newPassword(ctx context.Context, kafka *kgo.Client, name string, c userChange) (string, error) {
	given := c.passwordFile != "" || os.Getenv(newPasswordVariable) != ""
	if c.noPassword || !given && len(c.membership)+len(c.limits) > 0 && userExists(ctx, kafka, name, c.membership[tenancy.InTenant]) {
		return "", nil
	}
	return a.secret(c.passwordFile, newPasswordVariable, "--new-password-file", "New password for "+printable(name), true)
}

// userExists reports whether the user is in the tenant already, or outside all and about to move.
func userExists(ctx context.Context, kafka *kgo.Client, name string, tenant *string) bool {
	if _, found := findMember(ctx, kafka, name, tenant); found {
		return true
	}
	users, _ := kadm.NewClient(kafka).DescribeUserSCRAMs(ctx) // After a failure, a password is asked for.
	_, found := users[name]
	return found
}

// findMember finds the member that a name stands for, in one tenant unless that is nil.
func findMember(ctx context.Context, kafka *kgo.Client, name string, tenant *string) (resource, bool) {
	if tenant == nil {
		found, _ := describeResources(ctx, kafka, tenancy.Member, name)
		if len(found) == 0 || name == "" {
			return resource{}, false
		}
		return found[0], true
	}
	members, _ := membersOf(ctx, kafka, *tenant)
	i := slices.IndexFunc(members, func(m resource) bool { return m.name == name })
	if i < 0 { // From outside, members are listed under their full names.
		i = slices.IndexFunc(members, func(m resource) bool { return m.name == tenancy.PrefixOf(m.name)+name })
	}
	if i < 0 {
		return resource{}, false
	}
	return members[i], true
}
