package security

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

// entries reads the trail as a user.
func (s *server) entries(user string, q client.AuditQuery) (found []client.AuditEntry) {
	s.t.Helper()
	for entry, err := range s.sdk(user).Audit(harness.Context(s.t), q) {
		check(s.t, err)
		found = append(found, entry)
	}
	return found
}

func summary(e client.AuditEntry) string {
	return strings.TrimSuffix(fmt.Sprint(e.User, " ", e.Protocol, " ", e.Action, " ", e.Resource, " ", e.Result, " ", e.Details), " map[]")
}

// changes sums up the entries that are about neither logins nor missing rights.
func changes(entries []client.AuditEntry) string {
	var lines []string
	for _, e := range entries {
		if e.Action != "login" && e.Action != "access" {
			lines = append(lines, summary(e))
		}
	}
	return "\n" + strings.Join(lines, "\n")
}

func (s *server) rest(user, method, path, body string) int {
	s.t.Helper()
	req, err := http.NewRequestWithContext(harness.Context(s.t), method, "http://"+s.HTTPAddr+path, strings.NewReader(body))
	check(s.t, err)
	req.SetBasicAuth(user, password(user))
	resp, err := http.DefaultClient.Do(req)
	check(s.t, err)
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	check(s.t, err)
	return resp.StatusCode
}

// fakeUpstream starts a cluster, and returns the variable that puts a gateway in front of it.
func fakeUpstream(t *testing.T) string {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.AllowAutoTopicCreation())
	check(t, err)
	t.Cleanup(cluster.Close)
	return "SLUICE_UPSTREAM=" + cluster.ListenAddrs()[0]
}

// onBothEngines gives test a server to make changes on, and a way to get the one
// to read the trail on: the same after a crash, or another gateway of its fleet.
func onBothEngines(t *testing.T, test func(t *testing.T, s *server, reader func() *server)) {
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		s := start(t, "")
		test(t, s, func() *server {
			s.Crash(t)
			return s
		})
	})
	t.Run("fleet", func(t *testing.T) {
		t.Parallel()
		upstream := fakeUpstream(t)
		s := start(t, "", upstream)
		test(t, s, func() *server {
			s.Kill()
			return start(t, "", upstream)
		})
	})
}

func TestEveryChangeIsInTheTrailOnceItIsAcknowledged(t *testing.T) {
	t.Parallel()
	onBothEngines(t, func(t *testing.T, s *server, reader func() *server) {
		ctx, native, began := harness.Context(t), s.native("admin"), time.Now()
		done := func(_ any, err error) {
			t.Helper()
			check(t, err)
		}
		done(s.admin.CreateTopic(ctx, 1, 1, map[string]*string{"retention.ms": new("60000")}, "orders"))
		done(s.admin.ValidateCreateTopics(ctx, 1, 1, nil, "dry-run"))
		done(s.admin.UpdatePartitions(ctx, 2, "orders"))
		done(s.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, "orders"))
		harness.Native[*nativewire.Published](native, &nativewire.Publish{Topic: "orders", Partition: nativewire.Some[uint32](0), Value: []byte("confidential")})
		harness.Native[*nativewire.Published](native, &nativewire.Publish{Topic: "new", Value: []byte("confidential")})
		offsets := kadm.Offsets{}
		offsets.AddOffset("orders", 0, 1, -1)
		done(s.admin.DeleteRecords(ctx, offsets))
		done(s.admin.CommitOffsets(ctx, "billing", offsets))
		harness.Native[*nativewire.OffsetCommitted](native, &nativewire.CommitOffset{ConsumerGroup: "billing", Topic: "orders", Partition: 1})
		done(s.admin.DeleteOffsets(ctx, "billing", kadm.TopicsSet{"orders": {0: {}}}))
		done(s.admin.DeleteGroup(ctx, "billing"))
		s.addUser("alice", onTopic(read, "orders"))
		s.revokeAll("alice")
		s.setQuota("producer_byte_rate", 1000, "user=alice")
		harness.Native[*nativewire.QuotasAltered](native, &nativewire.AlterQuotas{Alterations: []nativewire.QuotaAlteration{
			{EntityType: "user", EntityName: nativewire.Some("alice"), QuotaKey: "produce_bytes_rate"},
		}})
		s.cli("user delete alice")
		s.cli("topic config new confluent.value.schema.validation=true")
		for range 2 {
			equal(t, s.rest("admin", "POST", "/subjects/orders-value/versions", `{"schema": "\"string\""}`), http.StatusOK)
		}
		harness.Native[*nativewire.SchemaRegistered](native, &nativewire.RegisterSchema{Subject: "new-value", Schema: `"int"`})
		equal(t, s.rest("admin", "PUT", "/config", `{"compatibility": "FULL"}`), http.StatusOK)
		equal(t, s.rest("admin", "PUT", "/mode/new-value", `{"mode": "READONLY"}`), http.StatusOK)
		equal(t, s.rest("admin", "DELETE", "/subjects/orders-value", ""), http.StatusOK)
		harness.Native[*nativewire.TopicDeleted](native, &nativewire.DeleteTopic{Name: "orders"})

		entries := reader().entries("admin", client.AuditQuery{})
		equal(t, changes(entries), `
admin kafka topic.create orders ok map[partitions:1 replication:1 retention.ms:60000]
admin kafka topic.grow orders ok map[partitions:2]
admin kafka config.alter orders ok map[retention.ms:-1]
admin native topic.create new ok map[by:first use]
admin kafka records.delete orders ok map[before:0=1]
admin kafka offsets.reset billing ok map[offsets:0=1 topic:orders]
admin native offsets.reset billing ok map[offsets:1=0 topic:orders]
admin kafka offsets.delete billing ok map[partitions:0 topic:orders]
admin kafka group.delete billing ok
admin kafka user.set alice ok map[mechanism:SCRAM-SHA-256]
admin kafka acl.create orders ok map[host:* operation:read pattern:literal permission:allow principal:User:alice]
admin kafka acl.delete orders ok map[host:* operation:read pattern:literal permission:allow principal:User:alice]
admin kafka quota.alter alice ok map[producer_byte_rate:1000]
admin native quota.alter alice ok map[producer_byte_rate:(removed)]
admin kafka user.delete alice ok map[mechanism:SCRAM-SHA-256]
admin kafka config.alter new ok map[confluent.value.schema.validation:true]
admin http schema.register orders-value ok map[id:1 version:1]
admin native schema.register new-value ok map[id:2 version:1]
admin http schema.config  ok map[compatibilityLevel:FULL]
admin http schema.mode new-value ok map[mode:READONLY]
admin http schema.delete orders-value ok map[permanent:false version:all]
admin native topic.delete orders ok`)
		for _, e := range entries {
			equal(t, e.Address, "127.0.0.1")
			equal(t, e.TimestampMs > began.Add(-time.Minute).UnixMilli() && e.TimestampMs <= time.Now().UnixMilli(), true)
			equal(t, strings.Contains(fmt.Sprint(e), "confidential"), false)
		}
	})
}

func TestLoginsAndDenialsAreInTheTrailWithoutSecrets(t *testing.T) {
	t.Parallel()
	s, i := startSSO(t, "audit.log = true", time.Hour)
	s.createTopics("orders")
	s.addUser("alice")
	c, token := harness.Dial(t, s.Addr), i.Token("ann", nil)
	ask(c, &nativewire.Authenticate{Username: "alice", Password: "hunter1"})
	ask(c, &nativewire.Authenticate{Username: "hunter2", Password: "alice"})
	nativeTokenLogin(c, "hunter3")
	ask(c, &nativewire.SaslAuthenticate{Mechanism: []byte("PLAIN"), AuthBytes: []byte("hunter6")})
	ask(c, &nativewire.ScramClientFirst{Message: []byte("hunter7")})
	s.rest("admin", "PUT", "/config", `{"compatibility": "FULL", "defaultMetadata": "hunter8"}`)
	equal(t, kafkaTokenLogin(harness.Dial(t, s.Addr), token).ErrorCode, 0)
	for range 3 {
		equal(t, s.rest("alice", "GET", "/subjects/orders-value/versions", ""), http.StatusForbidden)
	}
	equal(t, s.rest("alice", "GET", "/metrics", ""), http.StatusForbidden)
	equal(t, s.rest("alice", "DELETE", "/subjects/orders-value", ""), http.StatusForbidden)
	alice := s.native("alice")
	equal(t, codeOf(ask(alice, &nativewire.DeleteTopic{Name: "orders"})), "AUTHORIZATION_FAILED")
	equal(t, codeOf(ask(alice, &nativewire.ReadAudit{})), "AUTHORIZATION_FAILED")
	_, err := s.admin.AlterBrokerConfigs(harness.Context(t), []kadm.AlterConfig{{Name: "ssl.key.password", Value: new("hunter4")}, {Name: "plugin", Value: new("hunter5")}})
	check(t, err)

	counts := map[string]uint64{}
	for _, e := range s.entries("admin", client.AuditQuery{}) {
		counts[summary(e)] += e.Count
	}
	for line, want := range map[string]uint64{
		"alice native login alice failed map[method:password]":                            1,
		" native login  failed map[method:password]":                                      3,
		" native login  failed map[method:token]":                                         1,
		"oidc:ann kafka login oidc:ann ok map[method:token]":                              1,
		"alice http login alice ok map[method:password]":                                  1,
		"alice  access orders-value denied map[operation:describe]":                       3,
		"alice  access kafka-cluster denied map[operation:describe]":                      1,
		"alice  access kafka-cluster denied map[operation:read]":                          1,
		"alice  access orders denied map[operation:delete]":                               1,
		"alice native topic.delete orders denied":                                         1,
		"alice http schema.delete orders-value denied map[permanent:false version:all]":   1,
		"admin kafka config.alter  failed map[plugin:(hidden) ssl.key.password:(hidden)]": 1,
	} {
		if counts[line] != want {
			t.Errorf("%q is counted %d times in %v", line, counts[line], counts)
		}
	}
	contains(t, s.Log(), "action=topic.delete result=denied user=alice")
	for _, secret := range []string{"hunter", token, password("alice")} {
		equal(t, strings.Contains(s.cli("audit --json")+s.Log(), secret), false)
	}

	s.allow("alice", onCluster(read))
	equal(t, len(s.entries("alice", client.AuditQuery{Action: "topic.create"})), 1)
}

func TestCertificateLoginsAreInTheTrail(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	s, addr := startTLS(t, a, "auth.certificate_user = 'common_name'", "")
	valid := a.issue("app")
	a.shift = -3 * time.Hour
	for _, certificate := range []tls.Certificate{valid, a.issue("expired")} {
		c, err := client.Dial(harness.Context(t), client.Config{Addresses: []string{addr}, TLS: a.client(certificate)})
		if err == nil {
			c.Close()
		}
	}
	contains(t, summary(s.entries("admin", client.AuditQuery{User: "app"})[0]), "login app ok map[method:certificate]")
	harness.Eventually(t, "the refusal", func() bool {
		return strings.Contains(fmt.Sprint(s.entries("admin", client.AuditQuery{Result: "failed"})), "certificate has expired")
	})
}

func TestClientsCannotReachTheTrailsTopics(t *testing.T) {
	t.Parallel()
	s := start(t, "limits.max_partitions = 1")
	s.createTopics("only")
	c := s.bareKafka("admin")
	code, _ := produce(c, "__sluice_audit", 1)
	deleted := c.Kafka(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"__sluice_audit"}}).(*kmsg.DeleteTopicsResponse)
	equal(t, []int16{code, deleted.Topics[0].ErrorCode}, "[29 29]")
	equal(t, strings.Contains(s.cli("topic list"), "audit"), false)
	equal(t, changes(s.entries("admin", client.AuditQuery{})), `
admin kafka topic.create only ok map[partitions:1 replication:1]
admin kafka topic.delete __sluice_audit denied`)
}

func TestAConsumersOwnCommitsAreCountedInAFewEntries(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.createTopics("t")
	c := s.native("admin")
	commit := func(offset uint64) {
		harness.Native[*nativewire.OffsetCommitted](c, &nativewire.CommitOffset{ConsumerGroup: "g", Topic: "t", Offset: offset})
	}
	for range 2 {
		for offset := range uint64(100) {
			commit(offset)
		}
	}
	var recorded []string
	var count uint64
	for _, e := range s.entries("admin", client.AuditQuery{Action: "offsets.*"}) {
		recorded, count = append(recorded, e.Details["offsets"]), count+e.Count
	}
	equal(t, count, 200)
	contains(t, recorded, " 0=99 0=0 0=1 0=2 0=3 0=4 ")
	contains(t, recorded, " 0=99]")
	equal(t, len(recorded) < 25, true)
}

func TestEachResetByAnAdminClientHasItsOwnEntry(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.createTopics("t")
	login := plain.Auth{User: "admin", Pass: password("admin")}
	admin := kadm.NewClient(s.Kafka(t, kgo.SASL(login.AsMechanism()), kgo.ClientID("adminclient-1")))
	const resets = 20
	for offset := range int64(resets) {
		var offsets kadm.Offsets
		offsets.AddOffset("t", 0, offset, -1)
		check(t, admin.CommitAllOffsets(harness.Context(t), "g", offsets))
	}
	equal(t, len(s.entries("admin", client.AuditQuery{Action: "offsets.*"})), resets)
}

func TestTheAuditCommandFiltersAndFollows(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.createTopics("orders", "payroll")
	s.addUser("bob", onTopic(all, "*"))
	harness.Native[*nativewire.TopicDeleted](s.native("bob"), &nativewire.DeleteTopic{Name: "payroll"})
	actions := func(flags string) (found []string) {
		for line := range strings.Lines(s.cli("audit --json " + flags)) {
			var e struct {
				Time   time.Time
				Action string
			}
			check(t, json.Unmarshal([]byte(line), &e))
			found = append(found, e.Action)
		}
		return found
	}
	equal(t, actions("--resource payroll"), "[topic.create topic.delete]")
	equal(t, actions("--by bob --since 7d"), "[login topic.delete]")
	equal(t, actions("--by User:bob"), "[login topic.delete]")
	equal(t, actions("--until 1h"), "[]")
	equal(t, actions("--since "+time.Now().Add(time.Hour).Format(time.RFC3339)), "[]")
	contains(t, strings.Fields(s.cli("audit --action topic.delete"))[1:], "[bob 127.0.0.1 topic.delete ok topic payroll]")
	env := []string{"SLUICE_USER=admin", "SLUICE_PASSWORD=" + password("admin")}
	equal(t, harness.Run(t, s.Command(t, env, "audit", "--since", "soon"), "").Code, harness.ExitUsage)

	for _, login := range [][]string{env, env[1:], nil} {
		contains(t, harness.Run(t, s.Command(t, login, "audit", "--user", "bob"), "").Stderr, "use --by bob")
	}
	contains(t, harness.Run(t, s.Command(t, env, "audit", "--user", "admin"), "").Stderr, "use --by admin")
	equal(t, harness.Run(t, s.Command(t, env[1:], "audit", "--user", "admin"), "").Stderr, "")

	hostile := "a b\n\x1b[2J\u202e"
	_, _ = s.admin.CreateTopic(harness.Context(t), 1, 1, map[string]*string{"db.pwd": new("hunter2"), hostile: new("c\u00a0d")}, hostile) // It is refused.
	const quoted = `"a b\n\x1b[2J\u202e"`
	contains(t, s.cli("audit --result failed --action topic.create"), "topic "+quoted+" "+quoted+"=\"c\u00a0d\" db.pwd=(hidden)")

	follower := s.Command(t, env, "audit", "--follow", "--json", "--action", "topic.create", "--result", "ok")
	out, err := follower.StdoutPipe()
	check(t, err)
	check(t, follower.Start())
	lines, followed := json.NewDecoder(out), []string{}
	for len(followed) < 3 {
		var e client.AuditEntry
		check(t, lines.Decode(&e))
		followed = append(followed, e.Resource)
		if len(followed) == 2 {
			s.Restart(t)
			s.createTopics("later")
		}
	}
	equal(t, slices.Sorted(slices.Values(followed)), "[later orders payroll]")
	check(t, follower.Process.Signal(os.Interrupt))
	check(t, follower.Wait())
}

func TestOwnersSeeTheirTenantsTrail(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	join := func(user, tenant, flags string) {
		env := []string{"SLUICE_USER=admin", "SLUICE_PASSWORD=" + password("admin"), "SLUICE_NEW_PASSWORD=" + password(user)}
		s.cli("tenant set " + tenant)
		equal(t, harness.Run(t, s.Command(t, env, strings.Fields("user set "+user+" --tenant "+tenant+flags)...), "").Code, 0)
	}
	join("alice", "acme", " --owner")
	join("mel", "acme", "")
	join("gus", "globex", " --owner")
	check(t, s.sdk("alice").CreateTopic(harness.Context(t), "orders", 1))
	check(t, s.sdk("gus").CreateTopic(harness.Context(t), "plans", 1))
	equal(t, s.rest("alice", "POST", "/subjects/orders-value/versions", `{"schema": "\"string\""}`), http.StatusOK)
	s.allow("globex.gus", onTopic(read, "acme.orders"))
	equal(t, s.rest("admin", "DELETE", "/subjects/acme.orders-value", ""), http.StatusOK)
	plans := metadata(s.bareKafka("gus"), "plans").Topics[0].TopicID
	s.bareKafka("alice").Kafka(&kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: plans}}})
	s.cli("topic delete acme.orders")
	equal(t, codeOf(ask(s.native("mel"), &nativewire.ReadAudit{})), "AUTHORIZATION_FAILED")

	seen := s.entries("alice", client.AuditQuery{})
	equal(t, changes(slices.DeleteFunc(slices.Clone(seen), func(e client.AuditEntry) bool { return !strings.HasPrefix(e.Resource, "orders") })), `
alice native topic.create orders ok map[partitions:1]
alice http schema.register orders-value ok map[id:1 version:1]
admin http schema.delete orders-value ok map[permanent:false version:all]
admin kafka topic.delete orders ok`)
	contains(t, changes(seen), "admin kafka tenant.set acme ok")
	contains(t, changes(seen), "admin kafka member.set mel ok")
	contains(t, changes(seen), "admin kafka user.set mel ok")
	for _, foreign := range []string{"globex", "gus", "plans", "acme."} {
		if strings.Contains(fmt.Sprint(seen), foreign) {
			t.Errorf("an owner sees %q in %v", foreign, seen)
		}
	}
	equal(t, len(s.entries("alice", client.AuditQuery{Tenant: "globex"})), 0)
	equal(t, changes(s.entries("admin", client.AuditQuery{User: "gus"})), "\nglobex.gus native topic.create globex.plans ok map[partitions:1]")

	s.cli("tenant set acme --max-partitions 1")
	contains(t, s.sdk("alice").CreateTopic(harness.Context(t), "wide", 2), "max-partitions")
	limited := changes(s.entries("alice", client.AuditQuery{}))
	contains(t, limited, "partitions:1]\nalice native topic.create wide failed")
	contains(t, s.entries("alice", client.AuditQuery{Resource: "wide"})[0].Error, "POLICY_VIOLATION: ")
	s.addUser("outsider")
	s.cli("user set outsider --max-partitions 3")
	contains(t, changes(s.entries("admin", client.AuditQuery{Resource: "outsider"})), "admin kafka limits.set outsider ok")
	s.cli("user delete mel")
	contains(t, changes(s.entries("alice", client.AuditQuery{})), "admin kafka user.delete mel ok")

	s.cli("tenant delete acme --yes")
	contains(t, changes(s.entries("admin", client.AuditQuery{Tenant: "acme"})), "admin kafka tenant.delete acme ok")
	join("newcomer", "acme", " --owner")
	equal(t, strings.Contains(fmt.Sprint(s.entries("newcomer", client.AuditQuery{})), "orders"), false)
}
