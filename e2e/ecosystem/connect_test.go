//go:build interop

package ecosystem

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/oracle"
)

// postgres starts a server of the test's own, and returns its port and a way to run SQL.
func postgres(t *testing.T) (port string, sql func(string)) {
	// Debian keeps the server's programs off the PATH.
	installed := must(filepath.Glob("/usr/lib/postgresql/*/bin/initdb"))
	if len(installed) == 0 {
		t.Fatal("Debian's package postgresql is not installed")
	}
	bin := filepath.Dir(installed[len(installed)-1])
	dir := must(os.MkdirTemp("", "postgres-")) // Unlike t.TempDir, another user can reach it.
	t.Cleanup(func() { os.RemoveAll(dir) })
	var owner *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		account := must(user.Lookup("postgres"))
		uid, gid := must(strconv.Atoi(account.Uid)), must(strconv.Atoi(account.Gid))
		owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(dir, uid, gid); err != nil {
			t.Fatal(err)
		}
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), args...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	output(t, command("initdb", "--pgdata=data", "--username=shop", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"))
	_, port, _ = net.SplitHostPort(freeAddr())
	server := start(t, command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", dir, "--wal_level=logical", "--fsync=off"))
	server.signal = syscall.SIGQUIT
	server.awaitLog("ready to accept connections")
	t.Log(strings.TrimSpace(output(t, command("postgres", "--version"))))
	return port, func(statements string) {
		output(t, command("psql", "-h", "127.0.0.1", "-p", port, "-U", "shop", "-d", "postgres", "-c", statements))
	}
}

func TestDebeziumOnKafkaConnect(t *testing.T) {
	plugins, classpath := filepath.Dir(filepath.Dir(jars(t, "debezium"))), must(oracle.Classpath(t.Context()))
	s, rest, ctx := harness.Start(t, harness.Options{}), freeAddr(), t.Context()
	port, sql := postgres(t)
	sql("CREATE TABLE orders (id int PRIMARY KEY, item text); INSERT INTO orders VALUES (1, 'tea')")

	settings := tempFile(t, testdata("connect.properties")+fmt.Sprintf("bootstrap.servers=%s\nlisteners=http://%s\nplugin.path=%s\n", s.Addr, rest, plugins))
	run := func() *daemon {
		return start(t, java(classpath, "org.apache.kafka.connect.cli.ConnectDistributed", settings))
	}
	worker := run()
	worker.await("the connector's creation", func() bool {
		config := strings.NewReader(strings.Replace(testdata("debezium.json"), "5432", port, 1))
		req := must(http.NewRequestWithContext(ctx, http.MethodPut, "http://"+rest+"/connectors/shop/config", config))
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		return err == nil && resp.Body.Close() == nil && resp.StatusCode < 300
	})

	const topic = "shop.public.orders"
	sdk := must(client.Dial(ctx, client.Config{Addresses: []string{s.Addr}}))
	defer sdk.Close()
	worker.await("the topic", func() bool { return slices.Contains(must(sdk.ListTopics(ctx)), topic) })
	consumer := must(sdk.NewConsumer(ctx, client.ConsumerConfig{Topics: []string{topic}}))
	defer consumer.Close()
	expect := func(changes ...string) {
		t.Helper()
		for _, want := range changes {
			worker.await(want, func() bool {
				record, err := consumer.NextWithin(ctx, time.Second)
				if errors.Is(err, client.ErrTimeout) {
					return false
				}
				var change struct {
					Op    string
					After struct{ Item string }
				}
				if must(record, err).Value != nil {
					err = json.Unmarshal(record.Value, &change)
				}
				if got := strings.TrimSpace(fmt.Sprintf("%s %s %s", record.Key, change.Op, change.After.Item)); err != nil || got != want {
					t.Fatalf("got %s from %s, want %s", got, record.Value, want)
				}
				return true
			})
		}
	}
	expect(`{"id":1} r tea`)
	sql("INSERT INTO orders VALUES (2, 'cake'); UPDATE orders SET item = 'chai' WHERE id = 1")
	expect(`{"id":2} c cake`, `{"id":1} u chai`)

	// A second snapshot or a repeated change would show a lost offset.
	worker.stop()
	s.Crash(t)
	sql("DELETE FROM orders WHERE id = 2; INSERT INTO orders VALUES (3, 'jam')")
	worker = run()
	expect(`{"id":2} d`, `{"id":2}`, `{"id":3} c jam`)
}
