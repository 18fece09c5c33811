package oracle

import (
	"context"
	_ "embed"

	"github.com/sluice/sluice/e2e/internal/install"
)

// Version is the release of Apache Kafka that pom.xml names.
const Version = "4.4.0"

//go:embed pom.xml
var pom string

// Classpath installs Kafka's broker, clients and tools unless the cache has
// them, and returns a Java class path for them.
func Classpath(ctx context.Context) (string, error) {
	return install.Maven(ctx, "kafka-"+Version, pom)
}
