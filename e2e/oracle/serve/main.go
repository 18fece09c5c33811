// Command serve keeps one Apache Kafka broker running until it is interrupted,
// for tests to share. Its arguments are server properties, as name=value.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/sluice/sluice/e2e/oracle"
)

func main() {
	if err := serve(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	properties := make(map[string]string)
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok {
			return fmt.Errorf("argument %q is not of the form name=value", arg)
		}
		properties[name] = value
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := oracle.Launch(ctx, oracle.Options{Properties: properties})
	if err != nil {
		return err
	}
	defer cluster.Close()
	fmt.Printf("%s=%s\n", oracle.AddrVariable, cluster.Bootstrap())
	<-ctx.Done()
	return nil
}
