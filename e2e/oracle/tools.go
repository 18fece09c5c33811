package oracle

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/e2e/internal/orphan"
)

// The main classes behind Kafka's shell scripts.
const (
	ACLs                  = "org.apache.kafka.tools.AclCommand"
	ClusterTool           = "org.apache.kafka.tools.ClusterTool"
	Configs               = "org.apache.kafka.tools.ConfigCommand"
	ConsoleConsumer       = "org.apache.kafka.tools.consumer.ConsoleConsumer"
	ConsoleProducer       = "org.apache.kafka.tools.ConsoleProducer"
	ConsoleShareConsumer  = "org.apache.kafka.tools.consumer.ConsoleShareConsumer"
	ConsumerGroups        = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
	ConsumerPerfTest      = "org.apache.kafka.tools.ConsumerPerformance"
	DeleteRecords         = "org.apache.kafka.tools.DeleteRecordsCommand"
	Features              = "org.apache.kafka.tools.FeatureCommand"
	GetOffsets            = "org.apache.kafka.tools.GetOffsetShell"
	LeaderElection        = "org.apache.kafka.tools.LeaderElectionCommand"
	LogDirs               = "org.apache.kafka.tools.LogDirsCommand"
	MetadataQuorum        = "org.apache.kafka.tools.MetadataQuorumCommand"
	ProducerPerfTest      = "org.apache.kafka.tools.ProducerPerformance"
	ReassignPartitions    = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"
	ShareConsumerPerfTest = "org.apache.kafka.tools.ShareConsumerPerformance"
	ShareGroups           = "org.apache.kafka.tools.consumer.group.ShareGroupCommand"
	Topics                = "org.apache.kafka.tools.TopicCommand"
	Transactions          = "org.apache.kafka.tools.TransactionsCommand"

	storageTool   = "kafka.tools.StorageTool"
	brokerMain    = "kafka.Kafka"
	zooKeeperMain = "org.apache.zookeeper.server.ZooKeeperServerMain"
)

// QuickJVM trades peak speed for a quick start and a small footprint.
var QuickJVM = []string{"-Xmx512m", "-Xss512k", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// Java returns a command that runs a main class, or a .java source file, with
// Kafka's jars on its class path. Warnings are logged to standard error.
func Java(ctx context.Context, main string, args ...string) (*exec.Cmd, error) {
	return JavaWith(ctx, QuickJVM, main, args...)
}

// JavaWith is Java with other flags for the JVM.
func JavaWith(ctx context.Context, jvm []string, main string, args ...string) (*exec.Cmd, error) {
	return java(ctx, Version, jvm, main, args...)
}

func java(ctx context.Context, release string, jvm []string, main string, args ...string) (*exec.Cmd, error) {
	classpath, err := classpathOf(ctx, release)
	if err != nil {
		return nil, err
	}
	// Older releases bring a logger of their own, and the first on the path is the one that is used.
	classpath = filepath.Join(filepath.Dir(classpath), loggerJar) + string(filepath.ListSeparator) + classpath
	common := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.net.preferIPv4Stack=true", "-cp", classpath, main}
	cmd := exec.CommandContext(ctx, "java", slices.Concat(jvm, common, args)...)
	orphan.Prevent(cmd)
	return cmd, nil
}

// Run runs one of Kafka's tools to its end and returns its standard output.
// If the tool fails, the error holds all that it printed.
func Run(ctx context.Context, tool, stdin string, args ...string) (string, error) {
	return run(ctx, Version, tool, stdin, args...)
}

func run(ctx context.Context, release, tool, stdin string, args ...string) (string, error) {
	cmd, err := java(ctx, release, QuickJVM, tool, args...)
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w\n%s%s", tool, strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
