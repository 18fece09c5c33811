package main

import (
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/config"
	"github.com/sluice/sluice/gateway"
	"github.com/sluice/sluice/internal/heap"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long:  "Run the server until SIGINT or SIGTERM.\n\nFlags beat SLUICE_* variables, which beat the config file.",
		Args:  cobra.NoArgs,
	}
	load := addConfigFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		go heap.Govern(ctx)
		logger := newLogger(cfg.Log)
		server, err := gateway.StartContext(ctx, cfg, logger)
		if err != nil {
			return err
		}
		<-ctx.Done()
		stop() // A second signal ends the process at once.
		logger.Info("stopping")
		if err := server.Close(); err != nil {
			return err
		}
		logger.Info("stopped")
		return nil
	}
	return cmd
}

// newLogger takes settings that have been validated.
func newLogger(c config.Log) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(c.Level))
	opts := &slog.HandlerOptions{Level: level}
	if strings.EqualFold(c.Format, "json") {
		return slog.New(slog.NewJSONHandler(os.Stderr, opts))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, opts))
}
