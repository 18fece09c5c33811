package security

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/nativewire"
)

func mechanisms(user, password string) []sasl.Mechanism {
	proof := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), proof.AsSha256Mechanism(), proof.AsSha512Mechanism()}
}

func TestEveryMechanismOutlivesACrash(t *testing.T) {
	t.Parallel()
	s := start(t, "log.level = 'debug'")
	const user = "zoë=a,b"
	s.addUser(user, onTopic(all, "t"))
	s.setCredential(user, kadm.ScramSha512)
	s.createTopics("t", "other")
	s.Crash(t)
	for _, m := range mechanisms(user, password(user)) {
		check(t, s.Kafka(t, kgo.SASL(m)).ProduceSync(harness.Context(t), &kgo.Record{Topic: "t"}).FirstErr())
	}
	for _, m := range mechanisms(user, "guess of the day") {
		if err := s.Kafka(t, kgo.SASL(m)).Ping(harness.Context(t)); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			t.Fatalf("%s with a wrong password: %v", m.Name(), err)
		}
	}
	for _, plainLogin := range []bool{false, true} {
		config := client.Config{Addresses: []string{s.Addr}, User: user, Password: password(user), PlainLogin: plainLogin}
		c, err := client.Dial(harness.Context(t), config)
		check(t, err)
		topics, err := c.ListTopics(harness.Context(t))
		c.Close()
		check(t, err)
		equal(t, topics, "[t]")
		config.Password = "guess of the day"
		if _, err := client.Dial(harness.Context(t), config); !errors.Is(err, client.ErrUnauthorized) {
			t.Fatalf("a wrong password: %v", err)
		}
	}
	c := harness.Dial(t, s.Addr)
	equal(t, codeOf(ask(c, &nativewire.Authenticate{Username: password(user), Password: user})), "AUTHENTICATION_FAILED")
	equal(t, codeOf(ask(c, &nativewire.SaslAuthenticate{Mechanism: []byte("GSSAPI")})), "UNSUPPORTED_MECHANISM")
	equal(t, codeOf(ask(c, &nativewire.ScramClientFinal{Message: []byte("c=biws")})), "SCRAM_FAILED")
	equal(t, codeOf(ask(c, &nativewire.ScramClientFirst{Message: []byte("hello")})), "SCRAM_FAILED")
	for _, token := range []string{"ignored" + plainToken(user), plainToken(user)[1:]} {
		granted := harness.Native[*nativewire.Authenticated](c, &nativewire.SaslAuthenticate{Mechanism: []byte("PLAIN"), AuthBytes: []byte(token)})
		equal(t, []any{len(granted.SessionID), granted.ExpiresIn}, "[64 3600]")
	}

	configs, err := s.admin.DescribeBrokerConfigs(harness.Context(t), 1)
	check(t, err)
	exposed := s.Log()
	for _, config := range configs[0].Configs {
		exposed += config.MaybeValue()
	}
	check(t, s.Stop())
	check(t, filepath.WalkDir(s.DataDir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			exposed += string(data)
		}
		return err
	}))
	contains(t, exposed, "login failed")
	if strings.Contains(exposed, "cret of") || strings.Contains(exposed, "guess of") {
		t.Fatal("a password is in the log, a config or the data directory")
	}
}

func TestHandshakeV0SendsBareTokens(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	for _, m := range mechanisms("admin", password("admin")) {
		c := harness.Dial(t, s.Addr)
		equal(t, handshake(c, 0, m.Name()).ErrorCode, 0)
		session, token, err := m.Authenticate(t.Context(), "")
		for done := false; !done && err == nil; {
			c.Send(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
			done, token, err = session.Challenge(c.ReadFrame())
		}
		check(t, err)
		equal(t, len(metadata(c).Brokers), 1)
	}
	c := harness.Dial(t, s.Addr)
	handshake(c, 0, "PLAIN")
	c.Send([]byte("\x00\x00\x00\x04\x00a\x00b"))
	closed(t, c)
}

func TestOnlyTheLoginIsServedBeforeIt(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	c := harness.Dial(t, s.Addr)
	equal(t, c.Kafka(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ErrorCode, 0)
	refusal := handshake(c, 1, "GSSAPI")
	equal(t, refusal.ErrorCode, kerr.UnsupportedSaslMechanism)
	equal(t, refusal.SupportedMechanisms, "[SCRAM-SHA-256 SCRAM-SHA-512 PLAIN]")
	closed(t, c)

	c = harness.Dial(t, s.Addr)
	equal(t, authenticate(c, plainToken("admin")).ErrorCode, kerr.IllegalSaslState)
	closed(t, c)

	c = harness.Dial(t, s.Addr)
	handshake(c, 1, "SCRAM-SHA-256")
	authenticate(c, "n,,n=admin,r=abc")
	c.Send(harness.KafkaFrame(kmsg.NewPtrMetadataRequest(), 1))
	closed(t, c)

	c = harness.Dial(t, s.Addr)
	handshake(c, 1, "PLAIN")
	equal(t, authenticate(c, "someone"+plainToken("admin")).ErrorCode, kerr.SaslAuthenticationFailed)

	c = harness.Dial(t, s.Addr)
	equal(t, codeOf(ask(c, &nativewire.Publish{Topic: "t", Value: make([]byte, 64<<10)})), "AUTHENTICATION_REQUIRED")
	closed(t, c)
}

func TestAnUnauthenticatedClientCannotStay(t *testing.T) {
	t.Parallel()
	s := start(t, "limits.stall_timeout = '3s'")
	user, unauthenticated := s.native("admin"), harness.Dial(t, s.Addr)
	harness.Native[*nativewire.Pong](unauthenticated, &nativewire.Ping{})
	closed(t, unauthenticated)
	harness.Native[*nativewire.Topics](user, &nativewire.ListTopics{})
}

// challenge starts SCRAM-SHA-256, and returns the challenge and its three fields.
func challenge(t *testing.T, c *harness.Conn, user string) (text, nonce, salt string, iterations int) {
	handshake(c, 1, "SCRAM-SHA-256")
	text = string(authenticate(c, "n,,n="+user+",r=mine").SASLAuthBytes)
	_, err := fmt.Sscanf(strings.ReplaceAll(text, ",", " "), "r=%s s=%s i=%d", &nonce, &salt, &iterations)
	check(t, err)
	return text, nonce, salt, iterations
}

func TestTheFinalNonceNeedOnlyEndWithOurs(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	sign := func(key []byte, text string) []byte {
		h := hmac.New(sha256.New, key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	for form, want := range map[string]int16{"%s": 0, "mine%s": 0, "%smine": kerr.SaslAuthenticationFailed.Code} {
		c := harness.Dial(t, s.Addr)
		text, nonce, salt, iterations := challenge(t, c, "admin")
		rawSalt, err := base64.StdEncoding.DecodeString(salt)
		check(t, err)
		salted, err := pbkdf2.Key(sha256.New, password("admin"), rawSalt, iterations, 32)
		check(t, err)
		final, key := "c=biws,r="+fmt.Sprintf(form, nonce), sign(salted, "Client Key")
		stored := sha256.Sum256(key)
		subtle.XORBytes(key, key, sign(stored[:], "n=admin,r=mine,"+text+","+final))
		equal(t, authenticate(c, final+",p="+base64.StdEncoding.EncodeToString(key)).ErrorCode, want)
	}
}

func TestAnUnknownUserLooksLikeAKnownOne(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	_, err := s.admin.AlterUserSCRAMs(harness.Context(t), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 8192, Password: "x"}})
	check(t, err)
	observe := func(user string) (salt, seen string) {
		c := harness.Dial(t, s.Addr)
		_, nonce, salt, iterations := challenge(t, c, user)
		began := time.Now()
		verdict := authenticate(c, "c=biws,r="+nonce+",p="+base64.StdEncoding.EncodeToString(make([]byte, 32)))
		if took := time.Since(began); took < 200*time.Millisecond {
			t.Fatalf("%s failed after only %v", user, took)
		}
		return salt, fmt.Sprint(len(salt), iterations, verdict.ErrorCode, *verdict.ErrorMessage)
	}
	_, known := observe("alice")
	salt, unknown := observe("bob")
	equal(t, unknown, known)
	s.Restart(t)
	again, _ := observe("bob")
	equal(t, again, salt)
	if other, _ := observe("carol"); other == salt {
		t.Fatal("unknown users share a salt")
	}
}

func TestKafkaSessionsExpireAndAreRenewed(t *testing.T) {
	t.Parallel()
	s := start(t, "auth.kafka_session_lifetime = '3s'")
	s.addUser("alice")
	renewing, idle, changing := s.bareKafka("alice"), s.bareKafka("alice"), s.bareKafka("alice")
	handshake(changing, 1, "PLAIN")
	equal(t, authenticate(changing, plainToken("admin")).ErrorCode, kerr.SaslAuthenticationFailed)
	closed(t, changing)

	time.Sleep(3100 * time.Millisecond)
	idle.Send(harness.KafkaFrame(kmsg.NewPtrMetadataRequest(), 1))
	closed(t, idle)
	equal(t, handshake(renewing, 1, "PLAIN").ErrorCode, 0)
	equal(t, authenticate(renewing, plainToken("alice")).SessionLifetimeMillis, 3000)
	equal(t, len(metadata(renewing).Brokers), 1)
	s.createTopics("made-after-franz-go-logged-in-again")
}

func TestNativeSessionsExpireAndTheSDKRenewsThem(t *testing.T) {
	t.Parallel()
	s := start(t, "auth = { native_session_lifetime = '2s', public_metrics = true }")
	c := s.native("admin")
	producer, err := s.sdk("admin").NewProducer(harness.Context(t), client.ProducerConfig{DisableIdempotence: true})
	check(t, err)
	sent := 0
	harness.Eventually(t, "the bare session to expire", func() bool {
		receipt, err := producer.Send(harness.Context(t), client.Message{Topic: "t"})
		check(t, err)
		equal(t, receipt.Offset, sent)
		sent++
		return codeOf(ask(c, &nativewire.ListTopics{})) == nativewire.CodeSessionExpired
	})
	harness.Native[*nativewire.Pong](c, &nativewire.Ping{})
	harness.Native[*nativewire.Authenticated](c, &nativewire.Authenticate{Username: "admin", Password: password("admin")})
	harness.Native[*nativewire.Topics](c, &nativewire.ListTopics{})
	// The idle SDK has two connections, and goes on logging both in.
	harness.Eventually(t, "renewals", func() bool { return s.metric(`sluice_logins_total{protocol="native",result="ok"}`) >= 8 })
	check(t, producer.Close())
}

func (s *server) metric(series string) (value float64) {
	_, page := s.Get(s.t, "/metrics")
	_, rest, _ := strings.Cut(page, series+" ")
	_, _ = fmt.Sscan(rest, &value) // A series that is missing has counted nothing.
	return value
}

func TestADeletedUsersConnectionsEnd(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.addUser("alice")
	s.setCredential("alice", kadm.ScramSha512)
	kafka, native, switched := s.bareKafka("alice"), s.native("alice"), s.native("alice")
	harness.Native[*nativewire.Authenticated](switched, &nativewire.Authenticate{Username: "admin", Password: password("admin")})
	for _, m := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		metadata(kafka)
		s.native("alice")
		_, err := s.admin.AlterUserSCRAMs(harness.Context(t), []kadm.DeleteSCRAM{{User: "alice", Mechanism: m}}, nil)
		check(t, err)
	}
	closed(t, kafka)
	closed(t, native)
	equal(t, codeOf(ask(switched, &nativewire.Authenticate{Username: "alice", Password: password("alice")})), "AUTHENTICATION_FAILED")
}

func TestUnsafeStartsAreRefused(t *testing.T) {
	t.Parallel()
	refused := func(opts harness.Options, words ...string) {
		t.Helper()
		s, err := harness.Launch(t.TempDir(), opts)
		s.Kill()
		for _, word := range words {
			contains(t, err, word)
		}
	}
	refused(harness.Options{Args: []string{"--listen", "0.0.0.0:0"}}, "SLUICE_ADMIN_PASSWORD", "--allow-anonymous")
	refused(harness.Options{Args: []string{"--http", ":0"}}, "SLUICE_ADMIN_PASSWORD", "--allow-anonymous")
	refused(harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD="}}, "is empty")
	refused(harness.Options{Env: []string{"SLUICE_ADMIN_PASSWORD_FILE=" + os.DevNull}}, "must hold a password")
	refused(harness.Options{Config: "tls.cert_file = 'a.pem'"}, "tls.key_file")

	s := start(t, "")
	s.addUser("alice")
	check(t, s.Stop())
	s.Options.Env = nil
	contains(t, s.Resume(), "1 users and 0 ACLs, and logins are off")

	file := filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(file, []byte("\ufeff"+password("admin")+"\r\n\r\n"), 0o600))
	s.Options.Env = []string{"SLUICE_ADMIN_PASSWORD_FILE=" + file}
	check(t, s.Resume())
	s.native("admin")

	s.Options = harness.Options{Args: []string{"--allow-anonymous"}}
	s.Restart(t)
	c := harness.Dial(t, s.Addr)
	equal(t, codeOf(ask(c, &nativewire.Authenticate{Username: "alice", Password: password("alice")})), "UNSUPPORTED")
	harness.Native[*nativewire.Topics](c, &nativewire.ListTopics{})
}
