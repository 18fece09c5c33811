package differential

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/engine/embedded/settings"
)

var update = flag.Bool("update", false, "rewrite the API table of docs/kafka-compatibility.md")

const manualPath = "../../docs/kafka-compatibility.md"

// manualSection returns the text under a heading of the manual.
func manualSection(t *testing.T, heading string) (manual, section string) {
	data, err := os.ReadFile(manualPath)
	if err != nil {
		t.Fatal(err)
	}
	_, section, found := strings.Cut(string(data), "# "+heading+"\n")
	if !found {
		t.Fatalf("the manual has no section %q", heading)
	}
	section, _, _ = strings.Cut(section, "\n#")
	return string(data), section
}

func TestManualListsTheDifferences(t *testing.T) {
	_, section := manualSection(t, "Differences from Kafka")
	var got, want []string
	for _, match := range regexp.MustCompile(`(?m)^\d+\. (?:\*\*(.*?)\*\*)?`).FindAllStringSubmatch(section, -1) {
		got = append(got, match[1])
	}
	for _, d := range Differences {
		want = append(want, d.Summary)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the manual lists\n%s\n\nand the test excuses\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestManualListsTheAPIs(t *testing.T) {
	want := "| Key | API | Versions |\n|---|---|---|\n"
	for _, key := range slices.Sorted(maps.Keys(advertised)) {
		versions := fmt.Sprint(advertised[key].Min)
		if advertised[key].Max > advertised[key].Min {
			versions += fmt.Sprintf(" to %d", advertised[key].Max)
		}
		want += fmt.Sprintf("| %d | %s | %s |\n", key, key.Name(), versions)
	}
	manual, section := manualSection(t, "APIs")
	got := regexp.MustCompile(`(?m)(^\|.*\n)+`).FindString(section)
	if *update && got != "" {
		if err := os.WriteFile(manualPath, []byte(strings.Replace(manual, got, want, 1)), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if got != want {
		t.Fatalf("the manual's table is not what ApiVersions answers; run this test with -update to make it\n%s", want)
	}
}

func TestManualListsTheConfigs(t *testing.T) {
	_, honoured := manualSection(t, "Topic configs")
	_, inert := manualSection(t, "Accepted without effect")
	_, brokers := manualSection(t, "Broker configs")
	_, groups := manualSection(t, "Group configs")
	mentions := func(section, name string) {
		if !strings.Contains(section, "`"+name+"`") {
			t.Errorf("the manual leaves out %s, or has it in the wrong section", name)
		}
	}
	for _, d := range settings.Topics {
		if d.Inert {
			mentions(inert, d.Name)
		} else {
			mentions(honoured, d.Name)
		}
	}
	for _, d := range settings.Brokers {
		if d.ReadOnly {
			mentions(brokers+groups, d.Name)
		}
	}
	for _, d := range settings.Groups {
		mentions(groups, d.Name)
	}
}
