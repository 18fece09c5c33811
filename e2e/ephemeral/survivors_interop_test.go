//go:build interop

package ephemeral

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
)

func TestOthersClientsOutliveAReset(t *testing.T) {
	script := func(requirement, library string) []string {
		return []string{python(t, requirement), "survivors.py", library}
	}
	for _, c := range []struct {
		name    string
		command []string
		modes   []string
	}{
		{"java", []string{"java", "-Xmx128m", "-cp", javaLibraries(t), "Survivors.java"}, []string{"assign", "classic", "consumer"}},
		{"confluent-kafka", script(confluentKafka, "confluent-kafka"), []string{"assign", "classic", "consumer"}},
		{"kafka-python", script(kafkaPython, "kafka-python"), []string{"assign", "classic"}},
		{"kafka-python-2.0", script("kafka-python==2.0.6", "kafka-python"), []string{"assign", "classic"}},
		{"kafkajs", []string{"env", kafkaJS(t), "node", "survivors.cjs"}, []string{"classic"}},
	} {
		for _, mode := range c.modes {
			t.Run(c.name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				server := harness.Start(t, harness.Options{Ephemeral: true, Args: []string{"--apply", stateFile(t, "[[topics]]\nname = \"orders\"\n")}})
				got := run(t, "testdata", harness.Patience, slices.Concat(c.command, []string{server.Addr, "http://" + server.HTTPAddr, mode})...)
				if got != "1 2 3 4\n" {
					t.Errorf("after the reset it read %q", got)
				}
			})
		}
	}
}

const kafkaPython = "kafka-python==3.0.13"

func TestKafkaPythonJoinsWithNoInitialDelay(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Ephemeral: true, Args: []string{"--apply", stateFile(t, seededTopic)}})
	run(t, "testdata", harness.Patience, python(t, kafkaPython), "short_polls.py", server.Addr)
}
