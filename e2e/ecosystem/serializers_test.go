//go:build interop

package ecosystem

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/e2e/harness"
	"github.com/sluice/sluice/e2e/internal/install"
)

func TestConfluentSerializers(t *testing.T) {
	python, s := must(install.Python(t.Context(), "serializers", testdata("serializers.txt"))), harness.Start(t, harness.Options{})
	// The Protobuf serializer sends a descriptor, which other clients get as a .proto file.
	for language, latest := range map[string]string{"avro": `"name": "age"`, "json": `"age": {"type": "integer"}`, "protobuf": "int32 age = 5;"} {
		t.Run(language, func(t *testing.T) {
			out := output(t, exec.CommandContext(t.Context(), python, "testdata/serializers.py", s.Addr, "http://"+s.HTTPAddr, language))
			if !strings.Contains(out, latest) {
				t.Errorf("the latest version is %s", out)
			}
		})
	}
}
