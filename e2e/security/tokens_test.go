package security

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/issuer"
	"github.com/sluice/sluice/nativewire"
)

// startSSO returns a server that trusts a new issuer, whose tokens last for lifetime.
func startSSO(t *testing.T, config string, lifetime time.Duration) (*server, *issuer.Issuer) {
	i := issuer.Start(t, lifetime)
	return start(t, config, i.Env()...), i
}

func withToken(token string) kgo.Opt { return kgo.SASL(oauth.Auth{Token: token}.AsMechanism()) }

func kafkaTokenLogin(c *harness.Conn, token string) *kmsg.SASLAuthenticateResponse {
	handshake(c, 1, "OAUTHBEARER")
	return authenticate(c, "n,,\x01auth=Bearer "+token+"\x01\x01")
}

func nativeTokenLogin(c *harness.Conn, token string) nativewire.Response {
	return ask(c, &nativewire.SaslAuthenticate{Mechanism: []byte("OAUTHBEARER"), AuthBytes: []byte(token)})
}

func (s *server) getWithToken(path, token string) (status int, body string) {
	s.t.Helper()
	req, err := http.NewRequestWithContext(harness.Context(s.t), http.MethodGet, "http://"+s.HTTPAddr+path, nil)
	check(s.t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	check(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(s.t, err)
	return resp.StatusCode, string(text)
}

func (s *server) accepts(token string) bool {
	status, _ := s.getWithToken("/subjects", token)
	return status == http.StatusOK
}

// cli runs a command as admin, which must succeed.
func (s *server) cli(args string) string {
	s.t.Helper()
	env := []string{"SLUICE_USER=admin", "SLUICE_PASSWORD=" + password("admin"), "SLUICE_NEW_PASSWORD=new"}
	out := harness.Run(s.t, s.Command(s.t, env, strings.Fields(args)...), "")
	if out.Code != 0 {
		s.t.Fatalf("%s: %+v", args, out)
	}
	return out.Stdout
}

func TestGroupsInATokenGiveRightsInEveryProtocol(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "auth.oidc.groups_claim = 'realm.roles'", time.Hour)
	s.createTopics("orders", "payroll")
	s.cli("acl add Group:staff --topic * --operation read,write")
	s.cli("acl add Group:interns --topic payroll --operation all --deny")
	contains(t, s.cli("acl list Group:interns"), "payroll")
	token := i.Token("ann", issuer.Claims{"realm": issuer.Claims{"roles": []string{"staff", "interns"}}})

	kafka := s.Kafka(t, withToken(token))
	check(t, kafka.ProduceSync(harness.Context(t), &kgo.Record{Topic: "orders"}).FirstErr())
	equal(t, errors.Is(kafka.ProduceSync(harness.Context(t), &kgo.Record{Topic: "payroll"}).FirstErr(), kerr.TopicAuthorizationFailed), true)

	native := harness.Dial(t, s.Addr)
	equal(t, codeOf(nativeTokenLogin(native, token)), "")
	equal(t, harness.Native[*nativewire.Topics](native, &nativewire.ListTopics{}).Topics, "[orders]")

	_, topics := s.getWithToken("/console/api/topics", token)
	equal(t, [2]bool{strings.Contains(topics, "orders"), strings.Contains(topics, "payroll")}, "[true false]")

	// A user who is named after a group is not in it.
	equal(t, codeOf(nativeTokenLogin(native, i.Token("Group:staff", nil))), "")
	equal(t, codeOf(ask(native, &nativewire.Publish{Topic: "orders"})), "AUTHORIZATION_FAILED")
	s.addUser("Group:staff")
	equal(t, codeOf(ask(s.native("Group:staff"), &nativewire.Publish{Topic: "orders"})), "AUTHORIZATION_FAILED")
}

func TestATokenIsNeverAdminOrAStoredUser(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "auth.superusers = ['root', 'oidc:operator']", time.Hour)
	s.createTopics("t")
	s.addUser("alice", onTopic(all, "t"))
	s.allow("oidc:bob", onTopic(write, "t"))
	for user, want := range map[string]nativewire.Code{
		"admin": "AUTHORIZATION_FAILED", "root": "AUTHORIZATION_FAILED", "alice": "AUTHORIZATION_FAILED", "bob": "", "operator": "",
	} {
		c := harness.Dial(t, s.Addr)
		equal(t, codeOf(nativeTokenLogin(c, i.Token(user, nil))), "")
		equal(t, codeOf(ask(c, &nativewire.Publish{Topic: "t"})), want)
	}

	c := harness.Dial(t, s.Addr)
	handshake(c, 1, "OAUTHBEARER")
	contains(t, *authenticate(c, "n,a=admin,\x01auth=Bearer "+i.Token("bob", nil)+"\x01\x01").ErrorMessage, "only under its own name")

	upsert := kadm.UpsertSCRAM{User: "oidc:bob", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "x"}
	done, err := s.admin.AlterUserSCRAMs(harness.Context(t), nil, []kadm.UpsertSCRAM{upsert})
	check(t, err)
	equal(t, errors.Is(done.Error(), kerr.UnacceptableCredential), true)
}

func TestBadTokensAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "auth.oidc.tenant_claim = 'org'", time.Hour)
	good := strings.Split(i.Token("ann", nil), ".")
	header := func(algorithm string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"` + algorithm + `"}`))
	}
	for name, c := range map[string]struct{ token, want string }{
		"expired":        {i.Token("ann", issuer.Claims{"exp": time.Now().Unix() - 1}), "expired at"},
		"no expiry":      {i.Token("ann", issuer.Claims{"exp": nil}), "no expiry"},
		"early":          {i.Token("ann", issuer.Claims{"nbf": time.Now().Unix() + 200}), "not valid yet"},
		"other audience": {i.Token("ann", issuer.Claims{"aud": []string{"mail"}}), "expected audience"},
		"no audience":    {i.Token("ann", issuer.Claims{"aud": nil}), "expected audience"},
		"other issuer":   {i.Token("ann", issuer.Claims{"iss": i.URL + "/other"}), "different provider"},
		"no user":        {i.Token("", nil), "must be a user name"},
		"odd user":       {i.Token("a\nb", nil), "must be a user name"},
		"odd groups":     {i.Token("ann", issuer.Claims{"groups": 7}), "list of strings"},
		"two tenants":    {i.Token("ann", issuer.Claims{"org": []string{"a", "b"}}), "one tenant"},
		"unknown tenant": {i.Token("ann", issuer.Claims{"org": "nobody"}), "does not exist"},
		"unsigned":       {header("none") + "." + good[1] + ".", "not a JWT"},
		"shared secret":  {header("HS256") + "." + good[1] + "." + good[2], "not a JWT"},
		"altered":        {good[0] + "." + strings.Split(i.Token("bob", nil), ".")[1] + "." + good[2], "not signed by a key"},
		"no JWT":         {"hunter2", "not a JWT"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kafka := harness.Dial(t, s.Addr)
			refusal := kafkaTokenLogin(kafka, c.token)
			equal(t, refusal.ErrorCode, kerr.SaslAuthenticationFailed)
			contains(t, *refusal.ErrorMessage, c.want)
			closed(t, kafka)
			contains(t, nativeTokenLogin(harness.Dial(t, s.Addr), c.token), c.want)
			status, body := s.getWithToken("/subjects", c.token)
			equal(t, status, http.StatusUnauthorized)
			contains(t, body, c.want)
			equal(t, strings.Contains(s.Log(), c.token), false)
		})
	}
}

func TestKeysRotateAndAreFetchedAtALimitedRate(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "", time.Hour)
	equal(t, i.KeyFetches.Load(), 0)
	old := i.Token("ann", nil)
	equal(t, s.accepts(old), true)
	i.Rotate()
	equal(t, s.accepts(i.Token("ann", nil)), true)
	equal(t, s.accepts(old), true)

	began, stranger := time.Now(), issuer.Start(t, time.Hour).Token("ann", issuer.Claims{"iss": i.URL})
	for range 6 {
		equal(t, s.accepts(stranger), false)
	}
	if fetches, allowed := i.KeyFetches.Load(), 4+int64(time.Since(began)/(10*time.Second)); fetches > allowed {
		t.Fatalf("the keys were fetched %d times", fetches)
	}
}

func TestAWithdrawnKeyStopsWorkingAndAnOutageDoesNot(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "auth.oidc.key_lifetime = '1s'", time.Hour)
	old := i.Token("ann", nil)
	equal(t, s.accepts(old), true)
	i.Rotate()
	i.WithdrawOldKeys()
	harness.Eventually(t, "the old key to be refused", func() bool { return !s.accepts(old) })

	i.Down.Store(true)
	harness.Eventually(t, "a fetch to fail", func() bool {
		equal(t, s.accepts(i.Token("ann", nil)), true)
		return strings.Contains(s.Log(), "the token issuer did not answer")
	})
}

func TestAServerStartsWithoutItsIssuer(t *testing.T) {
	t.Parallel()
	i := issuer.Start(t, time.Hour)
	i.Down.Store(true)
	s := &server{t: t, Server: harness.Start(t, harness.Options{Env: i.Env()})}
	status, _ := s.Get(t, "/subjects")
	equal(t, status, http.StatusUnauthorized)
	status, _ = s.getWithToken("/subjects", i.Token("ann", nil))
	equal(t, status, http.StatusServiceUnavailable)
	equal(t, codeOf(nativeTokenLogin(harness.Dial(t, s.Addr), i.Token("ann", nil))), nativewire.CodeUnavailable)
	equal(t, codeOf(ask(harness.Dial(t, s.Addr), &nativewire.Authenticate{Username: "admin"})), "AUTHENTICATION_FAILED")
	i.Down.Store(false)
	harness.Eventually(t, "a login", func() bool { return s.accepts(i.Token("ann", nil)) })
}

func TestAConnectionEndsOrRenewsWithItsToken(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "", time.Hour)
	s.createTopics("t", "quiet")
	s.allow("oidc:ann", onTopic(all, "*"))
	equal(t, s.accepts(i.Token("ann", nil)), true)
	brief := func() string { return i.Token("ann", issuer.Claims{"exp": time.Now().Unix() + 4}) }

	dials := 0
	sdk, err := client.Dial(harness.Context(t), client.Config{
		Addresses: []string{s.Addr}, Token: func(context.Context) (string, error) { return brief(), nil },
		DialContext: countDials(&dials),
	})
	check(t, err)
	defer sdk.Close()
	franz := s.Kafka(t, kgo.SASL(oauth.Oauth(func(context.Context) (oauth.Auth, error) { return oauth.Auth{Token: brief()}, nil })))
	check(t, franz.ProduceSync(harness.Context(t), &kgo.Record{Topic: "t"}).FirstErr())

	renewing, changing, polling, native := harness.Dial(t, s.Addr), harness.Dial(t, s.Addr), harness.Dial(t, s.Addr), harness.Dial(t, s.Addr)
	for _, c := range []*harness.Conn{renewing, changing, polling} {
		granted := kafkaTokenLogin(c, brief())
		equal(t, granted.ErrorCode == 0 && granted.SessionLifetimeMillis > 0 && granted.SessionLifetimeMillis <= 4000, true)
	}
	equal(t, kafkaTokenLogin(renewing, i.Token("ann", nil)).ErrorCode, 0)
	equal(t, codeOf(nativeTokenLogin(native, brief())), "")
	longPoll := fetchRequest(0, "quiet")
	longPoll.MaxWaitMillis = 600_000
	polling.Send(harness.KafkaFrame(longPoll, 1))
	contains(t, *kafkaTokenLogin(changing, i.Token("bob", nil)).ErrorMessage, "cannot change its user")

	closed(t, polling)
	closed(t, native)
	equal(t, metadata(renewing, "t").Topics[0].ErrorCode, 0)
	check(t, franz.ProduceSync(harness.Context(t), &kgo.Record{Topic: "t"}).FirstErr())
	_, err = sdk.ListTopics(harness.Context(t))
	check(t, err)
	equal(t, dials, 1)
}

func TestTheCLILogsInWithTokens(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "", time.Hour)
	s.createTopics("orders")
	s.cli("acl add Group:staff --topic orders --operation all")
	token, file := i.Token("ann", issuer.Claims{"groups": "staff"}), filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(file, []byte("\ufeff"+token+" \r\n\r\n"), 0o600))
	grant := []string{"SLUICE_OAUTH_TOKEN_URL=" + i.TokenURL(), "SLUICE_OAUTH_CLIENT_ID=app", "SLUICE_OAUTH_SCOPE=staff"}
	for _, env := range [][]string{
		{"SLUICE_TOKEN=" + token}, {"SLUICE_TOKEN_FILE=" + file}, append(grant, "SLUICE_OAUTH_CLIENT_SECRET="+issuer.ClientSecret),
	} {
		contains(t, harness.Run(t, s.Command(t, env, "topic", "list"), "").Stdout, "orders")
		equal(t, harness.Run(t, s.Command(t, env, "produce", "orders"), "x\n").Code, 0)
		equal(t, harness.Run(t, s.Command(t, env, "schema", "list", "--url", "http://"+s.HTTPAddr), "").Code, 0)
	}
	for code, env := range map[int][]string{
		harness.ExitDenied: append(grant, "SLUICE_OAUTH_CLIENT_SECRET=wrong"), harness.ExitUsage: {"SLUICE_TOKEN=x", "SLUICE_USER=ann"},
	} {
		equal(t, harness.Run(t, s.Command(t, env, "topic", "list"), "").Code, code)
	}
	equal(t, harness.Run(t, s.Command(t, []string{"SLUICE_TOKEN=x"}, "topic", "list"), "").Code, harness.ExitDenied)
}

func countDials(count *int) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		*count++
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

func TestClaimsPutAUserInATenant(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "[auth.oidc]\ntenant_claim = 'https://example.com/org'\nowner_group = 'leads'", time.Hour)
	s.cli("tenant set acme")
	s.cli("tenant set globex")
	s.createTopics("outside", "globex.orders")
	s.cli("acl add Group:staff --topic * --operation all")
	token := func(user, tenant, group string) string {
		return i.Token(user, issuer.Claims{"https://example.com/org": tenant, "groups": group})
	}
	logIn := func(token string) *harness.Conn {
		c := harness.Dial(t, s.Addr)
		equal(t, codeOf(nativeTokenLogin(c, token)), "")
		return c
	}
	topicsOf := func(c *harness.Conn) []string {
		return harness.Native[*nativewire.Topics](c, &nativewire.ListTopics{}).Topics
	}
	owner, member, neighbour := logIn(token("ann", "acme", "leads")), logIn(token("bob", "acme", "staff")), logIn(token("cy", "globex", "staff"))
	harness.Native[*nativewire.TopicCreated](owner, &nativewire.CreateTopic{Name: "orders"})
	contains(t, s.cli("topic list"), "acme.orders")
	equal(t, [][]string{topicsOf(owner), topicsOf(member)}, "[[orders] []]")

	env := []string{"SLUICE_TOKEN=" + token("ann", "acme", "leads"), "SLUICE_NEW_PASSWORD=x"}
	equal(t, harness.Run(t, s.Command(t, env, strings.Fields("acl add Group:staff --topic orders --operation read")...), "").Code, 0)
	equal(t, [][]string{topicsOf(member), topicsOf(neighbour)}, "[[orders] []]")
	contains(t, harness.Run(t, s.Command(t, env, "user", "set", "oidc:bob"), "").Stderr, "log in with tokens")

	s.cli("user set oidc:dee --tenant acme --owner --no-password")
	equal(t, topicsOf(logIn(i.Token("dee", nil))), "[orders]")

	s.cli("tenant delete acme --yes")
	closed(t, member)
}

func TestAnIssuerIsTrustedOnlyThroughItsCertificate(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	i := issuer.StartTLS(t, time.Hour, a.issue("issuer"))
	s := start(t, "", i.Env()...)
	equal(t, s.accepts(i.Token("ann", nil)), false)
	harness.Eventually(t, "the reason in the log", func() bool { return strings.Contains(s.Log(), "unknown authority") })
	equal(t, start(t, "auth.oidc.ca_file = '"+a.dir+"/ca.pem'", i.Env()...).accepts(i.Token("ann", nil)), true)
}

func TestATokenAndItsGroupsHoldOnEveryGatewayOfAFleet(t *testing.T) {
	t.Parallel()
	i := issuer.Start(t, time.Hour)
	env := append(i.Env(), fakeUpstream(t))
	first, second := start(t, "", env...), start(t, "", env...)
	first.createTopics("orders")
	first.cli("acl add Group:staff --topic orders --operation write")
	c := harness.Dial(t, second.Addr)
	equal(t, kafkaTokenLogin(c, i.Token("ann", issuer.Claims{"groups": "staff"})).ErrorCode, 0)
	harness.Eventually(t, "the ACL to reach the second gateway", func() bool {
		code, _ := produce(c, "orders", 1)
		return code == 0
	})
	harness.Eventually(t, "the login to show on the first gateway", func() bool {
		return len(first.entries("admin", client.AuditQuery{User: "oidc:ann", Action: "login"})) == 1
	})
}

func TestATenantClaimGivesNoMoreThanThatTenant(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "auth.superusers = ['oidc:root', 'acme.oidc:root']\nauth.oidc.tenant_claim = 'org'", time.Hour)
	s.cli("tenant set acme")
	for _, org := range []any{"nowhere", "ACME", "acme.", "", 7, []string{"acme", "nowhere"}} {
		equal(t, codeOf(nativeTokenLogin(harness.Dial(t, s.Addr), i.Token("ann", issuer.Claims{"org": org}))), "AUTHENTICATION_FAILED")
	}
	equal(t, strings.Contains(s.cli("tenant list"), "nowhere"), false)

	c := harness.Dial(t, s.Addr)
	equal(t, codeOf(nativeTokenLogin(c, i.Token("root", issuer.Claims{"org": "acme"}))), "")
	equal(t, codeOf(ask(c, &nativewire.CreateTopic{Name: "orders"})), "AUTHORIZATION_FAILED")
}
