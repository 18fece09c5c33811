package migrate

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/engine"
	"github.com/sluice/sluice/kafkawire"
)

func (s server) startShareGroup(name string, offset int64) {
	m := &migration{target: s}
	must(s.t, m.copyGroup(s.t.Context(), &group{name: name, isShare: true, positions: []*position{{partition: onlyPartition, new: offset}}}))
}

// withoutShareGroups is a cluster that has them off.
type withoutShareGroups struct{ engine.Engine }

func (e withoutShareGroups) Versions() kafkawire.Versions {
	versions := e.Engine.Versions()
	versions.APIs = maps.Clone(versions.APIs)
	delete(versions.APIs, kmsg.AlterShareGroupOffsets)
	return versions
}

func TestShareGroupsGoOnFromTheSameRecord(t *testing.T) {
	path, cluster := t.TempDir(), newCluster(t)
	serve(t, path, func(s server) {
		s.create()
		s.write("a")
		s.writeUncommitted("left out")
		s.write("b", "c")
		for offset := range int64(5) {
			s.startShareGroup(fmt.Sprint("at", offset), offset)
		}
	})
	if _, err := migrate(t.Context(), t, path, withoutShareGroups{cluster}); err == nil || !strings.Contains(err.Error(), "the cluster has no share groups") {
		t.Fatalf("got %v", err)
	}
	report, err := migrate(t.Context(), t, path, cluster)
	if report.Groups != 5 || report.Copied != 3 || err != nil {
		t.Fatalf("got %+v, error %v", report, err)
	}
	for old, want := range []int64{0, 1, 1, 2, 3} {
		got := int64(-1)
		must(t, eachStartOffset(t.Context(), cluster, fmt.Sprint("at", old), func(_ string, _ int32, offset int64, _ *string) { got = offset }))
		if got != want {
			t.Errorf("offset %d became %d, and not %d", old, got, want)
		}
	}
}

func TestARefusedGroupConfigTakesNoOtherAlong(t *testing.T) {
	cluster := newCluster(t)
	var changes []string
	m := &migration{target: cluster, Options: Options{OnChange: func(change string) { changes = append(changes, change) }}}
	m.alterGroup(t.Context(), &group{name: "g", configs: map[string]*string{"newer.config": new("1"), "share.auto.offset.reset": new("earliest")}})
	configs, err := describeConfigs(t.Context(), cluster, kmsg.ConfigResourceTypeGroupConfig, "g")
	must(t, err)
	var set []string
	for _, c := range configs {
		if c.Source == kmsg.ConfigSourceGroupConfig {
			set = append(set, c.Name+"="+*c.Value)
		}
	}
	if fmt.Sprint(set) != "[share.auto.offset.reset=earliest]" || len(changes) != 1 || !strings.Contains(changes[0], "newer.config is left to the cluster") {
		t.Errorf("the cluster has %v, after %q", set, changes)
	}
}
