package statefile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/tenancy"
	"github.com/sluice/sluice/internal/text"
)

type user struct {
	entry
	owner, addedByOwner bool
	limits              limits
	// password is nil unless the file gives one. With noPassword, the user is to have none.
	password   *password
	noPassword bool

	// The rest is for a user on the server.
	mechanisms []int8
	isMember   bool
	// login is the shortest name that a member logs in under.
	login string
}

const maxUserNameBytes = 255

func readUser(t *table) {
	prefix, short := t.prefix(), t.requiredText("name")
	read := &user{
		entry: entry{t.fullName(prefix, short), t.line()}, owner: t.flag("owner"), addedByOwner: t.flag("added_by_owner"),
		limits: readLimits(t), password: readPassword(t), noPassword: t.flag("no_password"),
	}
	if read.noPassword && read.password != nil {
		t.fail("no_password", "no_password does not go with a password")
	}
	addOnce(t, "user", t.file.users, read)
}

// checkUserName is for a user that is to be stored, which the server cannot be asked to validate.
func checkUserName(short string, noPassword bool) error {
	switch {
	case short == "" || len(short) > maxUserNameBytes || strings.ContainsFunc(short, unicode.IsControl):
		return fmt.Errorf("a user's name has 1 to %d bytes, and no control characters", maxUserNameBytes)
	case short == "admin":
		return errors.New("the user admin is not stored; SLUICE_ADMIN_PASSWORD gives its password")
	case short == "*" || short == "ANONYMOUS":
		return fmt.Errorf("%s has a meaning of its own in ACLs and quotas, so no user can have that name", short)
	case strings.HasPrefix(short, "oidc:") && !noPassword:
		return errors.New("a user whose name starts with oidc: logs in with tokens; add no_password = true")
	}
	return nil
}

func readPassword(t *table) *password {
	if t.has("password") {
		t.fail("password", "a password does not belong in this file; name where it is, with password_file or password_env")
		delete(t.values, "password")
	}
	path, variable := t.filePath("password_file"), t.text("password_env")
	switch {
	case path != "" && variable != "":
		t.fail("password_env", "give password_file or password_env, and not both")
	case path != "":
		secret, err := text.ReadPassword(path)
		if err != nil {
			t.fail("password_file", "password_file: %w", err)
		}
		return newPassword(secret)
	case variable != "":
		t.file.variables = append(t.file.variables, variable)
		if os.Getenv(variable) == "" {
			t.fail("password_env", "the variable %.100q is not set, or is empty", variable)
		}
		return newPassword(os.Getenv(variable))
	}
	return nil
}

// loadUsers finds all who have a password, a place in a tenant or limits.
func (s *snapshot) loadUsers(ctx context.Context) error {
	named := func(name string) *user {
		if s.users[name] == nil {
			s.users[name] = &user{entry: entry{name: name}}
		}
		return s.users[name]
	}
	stored, err := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest().RequestWith(ctx, s.Kafka)
	if err != nil {
		return err
	}
	if err := refusalOf(stored.ErrorCode, stored.ErrorMessage); err != nil {
		return err
	}
	for _, result := range stored.Results {
		u := named(result.User)
		for _, c := range result.CredentialInfos {
			u.mechanisms = append(u.mechanisms, c.Mechanism)
		}
	}
	members, err := s.records(ctx, tenancy.Member, []string{""})
	for name, r := range members {
		u := named(name)
		u.isMember, u.login = true, r.facts[tenancy.Login]
		u.owner, u.addedByOwner = r.settings[tenancy.Owner].value == "true", r.facts[tenancy.AddedByOwner] == "true"
	}
	if err != nil || s.self.Tenant != "" {
		return err
	}
	limited, err := s.records(ctx, tenancy.UserLimits, []string{""})
	for name, r := range limited {
		named(name).limits = limitsOf(r.settings)
	}
	return err
}
