//go:build interop

package clients

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/install"
	"github.com/sluice/sluice/e2e/internal/orphan"
	"github.com/sluice/sluice/e2e/oracle"
)

// feature is a set of things that not every driver does.
type feature uint

const (
	description feature = 1 << iota // The admin command, if only to read metadata.
	administration
	deleteGroups
	deleteRecords
	transactions
	abortsAndOffsets // In a transaction.
	following
)

type client struct {
	name string
	// install returns the start of the driver's command line, for env(1).
	install func(t *testing.T) []string
	// kip848 picks the consumer group protocol in place of the classic one.
	kip848 bool
	lacks  feature
}

func (c client) has(f feature) bool { return c.lacks&f == 0 }

var confluentKafka = python("with_confluent_kafka.py", "confluent-kafka==2.16.2")

var clients = []client{
	{name: "java-4.4", install: java(oracle.Version)},
	{name: "java-4.4-kip848", install: java(oracle.Version), kip848: true},
	{name: "java-3.9", install: java("3.9.1")},
	{name: "java-2.8", install: java("2.8.2")},
	{name: "confluent-kafka", install: confluentKafka},
	{name: "confluent-kafka-kip848", install: confluentKafka, kip848: true},
	{name: "kcat", install: kcat, lacks: administration | abortsAndOffsets},
	{name: "kafka-python", install: python("with_kafka_python.py", "kafka-python==3.0.13"), lacks: following},
	// This release guesses the broker's, and sends SASL tokens outside Kafka requests.
	{name: "kafka-python-2.0", install: python("with_kafka_python.py", "kafka-python==2.0.6"), lacks: description | transactions | following},
	{name: "aiokafka", install: python("with_aiokafka.py", "aiokafka==0.15.0"), lacks: deleteGroups | following},
	{name: "kafkajs", install: kafkaJS, lacks: following},
	{name: "sarama", install: golang("sarama"), lacks: following},
	{name: "kafka-go", install: golang("kafka-go"), lacks: deleteRecords | transactions},
}

const pom = `<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>sluice</groupId><artifactId>driver</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-clients</artifactId><version>%s</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>`

func java(version string) func(*testing.T) []string {
	return func(t *testing.T) []string { return javaDriver(t, version, "Driver", sources(t, "java")) }
}

func javaDriver(t *testing.T, version, class string, files map[string]string) []string {
	jars, err := install.Maven(t.Context(), "kafka-clients-"+version, fmt.Sprintf(pom, version))
	check(t, err)
	classes, err := install.Dir(t.Context(), "java-driver", files, []string{"javac", "-cp", jars + ":.", class + ".java"})
	check(t, err)
	return slices.Concat([]string{"java"}, oracle.QuickJVM,
		[]string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars + ":" + classes, class})
}

func python(script, requirement string) func(*testing.T) []string {
	return func(t *testing.T) []string {
		interpreter, err := install.Python(t.Context(), "python-client", sources(t, "python")["requirements.txt"]+requirement)
		check(t, err)
		return []string{interpreter, "-B", filepath.Join("testdata", "python", script)}
	}
}

func kcat(*testing.T) []string { return []string{"bash", "testdata/kcat.sh"} }

func kafkaJS(t *testing.T) []string {
	modules, err := install.Node(t.Context(), "kafkajs", sources(t, "kafkajs")["package.json"])
	check(t, err)
	return []string{"NODE_PATH=" + modules, "node", "testdata/kafkajs/driver.cjs"}
}

func golang(library string) func(*testing.T) []string {
	return func(t *testing.T) []string {
		dir, err := install.Dir(t.Context(), "go-drivers", sources(t, "go"), []string{"go", "build", "-buildvcs=false"})
		check(t, err)
		return []string{filepath.Join(dir, "drivers"), library}
	}
}

// sources reads the files of a directory in testdata.
func sources(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(filepath.Join("testdata", dir))
	check(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		if !entry.IsDir() {
			data, err := os.ReadFile(filepath.Join("testdata", dir, entry.Name()))
			check(t, err)
			files[entry.Name()] = string(data)
		}
	}
	return files
}

// process is a running driver.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr string // File names.
	exited         chan struct{}
}

// start runs a command of the driver on the scenario's topic. Env adds NAME=value pairs.
func (s *scenario) start(command, group string, env ...string) *process {
	s.Helper()
	if s.client.kip848 {
		env = append(env, "GROUP_PROTOCOL=consumer")
	}
	ctx, cancel := context.WithCancel(s.Context())
	dir := s.TempDir()
	p := &process{
		t: s.T, cmd: exec.CommandContext(ctx, "env", slices.Concat(s.driver, []string{command, s.topic, group})...),
		stdout: filepath.Join(dir, "stdout"), stderr: filepath.Join(dir, "stderr"), exited: make(chan struct{}),
	}
	stdout, err := os.Create(p.stdout)
	check(s.T, err)
	defer stdout.Close()
	stderr, err := os.Create(p.stderr)
	check(s.T, err)
	defer stderr.Close()
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	p.cmd.Env = slices.Concat(os.Environ(), []string{"BROKER=" + s.addr}, env)
	orphan.Prevent(p.cmd)
	s.Cleanup(cancel)
	check(s.T, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // lines looks at the outcome.
		close(p.exited)
	}()
	s.Cleanup(func() {
		<-p.exited
		if s.Failed() {
			log := p.read(p.stderr)
			s.Logf("%s printed %d lines, and its log ends:\n%s", command, strings.Count(p.read(p.stdout), "\n"), log[max(len(log)-3000, 0):])
		}
	})
	return p
}

func (p *process) read(path string) string {
	data, err := os.ReadFile(path)
	check(p.t, err)
	return string(data)
}

// lines returns the whole lines printed so far. It fails the test if the driver has failed.
func (p *process) lines() []string {
	p.t.Helper()
	select {
	case <-p.exited:
		if !p.cmd.ProcessState.Success() {
			p.t.Fatalf("the driver ended with %v", p.cmd.ProcessState)
		}
	default:
	}
	lines := strings.Split(p.read(p.stdout), "\n")
	return lines[:len(lines)-1]
}

// wait returns the driver's lines once it has ended well.
func (p *process) wait() []string {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(harness.Patience):
		p.t.Fatal("the driver did not end")
	}
	return p.lines()
}

func (p *process) stop() []string {
	p.t.Helper()
	check(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	return p.wait()
}
